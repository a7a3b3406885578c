"""The served starters' accuracy, in INT8 and in float, and that of their FP16 graphs."""

import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from common import jpeg_at, publish, served, table
from PIL import Image
from pycocotools import mask as coco_mask

from seamask import Client, contract, images
from seamask_serving import parity
from seamask_serving.demo import data_folder
from seamask_serving.masks import read_slots
from seamask_serving.plans import fp16
from seamask_serving.plans.check import blank_frames
from seamask_serving.repository import FLOAT_GRAPH, MODEL_VERSION, STARTERS, select
from seamask_training import scoring
from seamask_training.curation import editing
from seamask_training.data.dataset import Split, read_unlabelled, read_validation
from seamask_training.evaluate import evaluate_served
from seamask_training.importing.run import Options, import_dataset
from seamask_training.synthetic.synthesize import synthesize

UNSEEN_SEED = 1  # the starter trained, and chose its threshold, on seed 0


def ious_across_resolutions(client: Client, photos: list[Path]) -> list[float]:
    """The best ship's mask IoU between a photo at 360p and at 1080p. It is zero if only one of them shows a ship."""
    ious = []
    for photo in photos:
        small = client.segment(jpeg_at(photo, (640, 360)), "ships", output_size=(1080, 1920))
        large = client.segment(jpeg_at(photo, (1920, 1080)), "ships")
        if small or large:
            ious.append(float(coco_mask.iou(small.rle, large.rle[:1], [0]).max()) if small and large else 0.0)
    return ious


def shore_camera_errors(client: Client, model: str) -> tuple[float, int, int]:
    """False ships a frame, then how many of the wide vessels are found and how many there are.

    A detection is excused if it overlaps a `sea` box by a tenth of the smaller's area and is not over 20 times its
    size. A vessel is a `sea` box wider than 1/32 of the frame, and is found at a box IoU of 0.3.
    """
    folder = data_folder() / "shore-cameras"
    labels = json.loads((folder / "boxes.json").read_bytes())
    (sea,) = (category["id"] for category in labels["categories"] if category["name"] == "sea")
    false = hits = vessels = 0
    for image in labels["images"]:
        rows = [row for row in labels["annotations"] if (row["image_id"], row["category_id"]) == (image["id"], sea)]
        afloat = np.array([row["bbox"] for row in rows], float).reshape(-1, 4)
        found = np.array([row["bbox"] for row in client.segment(folder / image["file_name"], model).to_coco()])
        found = found.reshape(-1, 1, 4)
        ends = np.minimum(found[..., :2] + found[..., 2:], afloat[:, :2] + afloat[:, 2:])
        shared = (ends - np.maximum(found[..., :2], afloat[:, :2])).clip(min=0).prod(2)
        found_area, afloat_area = found[..., 2:].prod(2), afloat[:, 2:].prod(1)
        excused = (shared >= 0.1 * np.minimum(found_area, afloat_area)) & (found_area <= 20 * afloat_area)
        wide = afloat[:, 2] > image["width"] / 32
        false += int((~excused.any(1)).sum())
        hits += int((shared / (found_area + afloat_area - shared) >= 0.3).any(0)[wide].sum())
        vessels += int(wide.sum())
    return false / len(labels["images"]), hits, vessels


def tiled(photos: list[Path]) -> bytes:
    """The first 48, eight across and six down, as one 1080p frame."""
    frame = Image.new("RGB", (1920, 1080))
    for index, photo in enumerate(photos[:48]):
        frame.paste(
            images.load(photo).resize((240, 180), Image.Resampling.BICUBIC), (index % 8 * 240, index // 8 * 180)
        )
    return images.to_bytes(frame)


def import_harbours(target: Path) -> Split:
    splits = import_dataset(data_folder() / "harbours" / "boxes.json", target, Options())
    return editing.select(splits, [], ["*=ship"], drop_empty=False)["train"]


def measure_ships(client: Client, harbours: Split) -> dict[str, str]:
    data = data_folder()
    report = evaluate_served(client, "ships", read_validation(data / "ships"))
    photos = images.find_images(data / "ships" / "val")
    ious = ious_across_resolutions(client, photos)
    false, hits, vessels = shore_camera_errors(client, "ships")
    return {
        "Mask AP, `ships` val": f"{report['mask']['AP']:.3f}",
        "Mask AP50": f"{report['mask']['AP50']:.3f}",
        "Box AP": f"{report['box']['AP']:.3f}",
        "Median mask IoU, 360p against 1080p": f"{np.median(ious):.3f}",
        "Box AP50, `harbours`": f"{evaluate_served(client, 'ships', harbours)['box']['AP50']:.3f}",
        "Ships found in 48 val photos tiled into one frame": str(len(client.segment(tiled(photos), "ships"))),
        "False ships a frame, `shore-cameras`": f"{false:.2f}",
        "Vessels wider than 1/32 of the frame found there": f"{hits} of {vessels}",
    }


def measure_ship_types(client: Client, boxes: Split) -> dict[str, str]:
    report = evaluate_served(client, "ship_types", boxes)
    false, hits, vessels = shore_camera_errors(client, "ship_types")
    return {
        "Box AP50, `ship-types` valid": f"{report['box']['AP50']:.3f}",
        "Box AP": f"{report['box']['AP']:.3f}",
        **{
            f"AP50 and AP of `{name}`": f"{scores['box']['AP50']:.3f}, {scores['box']['AP']:.3f}"
            for name, scores in report["classes"].items()
        },
        "False ships a frame, `shore-cameras`": f"{false:.2f}",
        "Vessels wider than 1/32 of the frame found there": f"{hits} of {vessels}",
    }


def frames_with_algae(client: Client, folder: Path) -> tuple[int, int]:
    """How many frames have algae on more than 0.5% of them, and how many there are."""
    frames = images.find_images(folder)
    return sum(client.segment(frame, "algae").algae_coverage() > 0.005 for frame in frames), len(frames)


def measure_algae(client: Client, scenes: Path) -> dict[str, str]:
    report = evaluate_served(client, "algae", read_validation(scenes))
    alarms, frames = frames_with_algae(client, data_folder() / "shore-cameras")
    return {
        "Mask AP, synthetic scenes": f"{report['mask']['AP']:.3f}",
        **{f"of `{name}`": f"{scores['mask']['AP']:.3f}" for name, scores in report["classes"].items()},
        "Box AP, synthetic scenes": f"{report['box']['AP']:.3f}",
        "Frames of `shore-cameras` with algae on over 0.5%": f"{alarms} of {frames}",
    }


def measure_fp16(name: str, split: Split) -> tuple[str, str, str]:
    """Mask AP with FP16 emulated, and its largest magnitude there, on real photos, and on white and black frames."""
    (model,) = select(STARTERS, [name])
    network = fp16.Emulation(
        fp16.to_fp16(onnx.load(model.folder(contract.BACKBONE_HEADS) / MODEL_VERSION / FLOAT_GRAPH))
    )
    size, cases = tuple(model.info["input_size"]), []
    for photo in split.photos:
        frame = photo.frame(size)
        cases.append(
            scoring.Case(photo.outlines, read_slots(network(frame.pixels[None]), frame, model.info["classes"]))
        )
    real = [*read_unlabelled(data_folder() / "sargassum"), *read_unlabelled(data_folder() / "shore-cameras")[::4]]
    parity.answers(network, [*blank_frames(size), *(photo.frame(size) for photo in real)])
    return name, f"{scoring.metrics(cases, split.classes)['AP']:.3f}", f"{network.peak:.0f}"


def main() -> None:
    data = data_folder()
    with tempfile.TemporaryDirectory() as scratch, served("openvino") as int8, served("onnxruntime") as exact:
        scenes = Path(scratch, "scenes")
        synthesize(scenes, data / "ships", data / "backgrounds", {"train": 0, "val": 200}, UNSEEN_SEED)
        import_dataset(data / "ship-types", Path(scratch, "types"), Options())
        measures = {
            "ships": partial(measure_ships, harbours=import_harbours(Path(scratch, "harbours"))),
            "ship_types": partial(measure_ship_types, boxes=read_validation(Path(scratch, "types"))),
            "algae": partial(measure_algae, scenes=scenes),
        }
        for name, measure in measures.items():
            columns = measure(int8), measure(exact)
            rows = [(row, *(each[row] for each in columns)) for row in columns[0]]
            publish(f"accuracy-{name}", table((f"`{name}`", "INT8", "Float"), rows))
        splits = {"ships": read_validation(data / "ships"), "algae": read_validation(scenes)}
        rows = [measure_fp16(*each) for each in splits.items()]
        publish("fp16", table(("Model", "Mask AP in FP16", "Largest FP16 value"), rows))


if __name__ == "__main__":
    main()
