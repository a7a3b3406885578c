"""The dataset tools: how good SAM 2's masks are, and how import and dedupe grow with the data."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import typer
from common import publish, table
from PIL import Image
from pycocotools import mask as coco_mask

from seamask import images, rle
from seamask_serving.demo import data_folder
from seamask_serving.machine import describe_machine
from seamask_training.data.dataset import read_split

SAM_PHOTOS = 100
OBJECTS_PER_PHOTO, CORNERS = 20, 16
WIDTH, HEIGHT = 640, 480


def run(*arguments: object) -> tuple[float, float, str]:
    """The CPU seconds, the peak memory in MB and the output of a `seamask dataset` command."""
    # GNU time's figures, without it: a child of this process would start with this one's peak.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(sum(used[:2]), used.ru_maxrss * 1024 / 1e6)"
    )
    command = [sys.executable, "-c", measure, Path(sys.executable).with_name("seamask"), "dataset", *arguments]
    printed, seconds, memory = subprocess.check_output(command, text=True).rsplit(maxsplit=2)
    return float(seconds), float(memory), printed


def sam_masks() -> None:
    from seamask_training.curation.commands import SAM
    from seamask_training.curation.sam import Sam

    photos = read_split(data_folder() / "ships", "val").photos
    sam, started, by_sam, by_box = Sam(SAM), time.process_time(), [], []
    for index in np.random.default_rng(0).permutation(len(photos))[:SAM_PHOTOS]:
        real = [outline.mask for outline in photos[index].outlines]
        boxes = rle.boxes(real)
        masks = sam.outline(np.asarray(images.load(photos[index].path)), list(boxes))
        by_sam += [coco_mask.iou([one], [other], [0])[0, 0] for one, other in zip(masks, real, strict=True)]
        by_box += list(coco_mask.area(real) / (boxes[:, 2:] - boxes[:, :2]).prod(1))
    publish(
        "sam",
        f"{describe_machine()}; the {len(by_sam)} objects of {SAM_PHOTOS} `ships` validation photos, against their "
        f"real outlines. SAM 2 took {(time.process_time() - started) / SAM_PHOTOS:.2f} CPU seconds a photo.",
        table(
            ("Mask", "Mean IoU", "Median", "Share under 0.7"),
            [
                (name, f"{np.mean(ious):.3f}", f"{np.median(ious):.3f}", f"{np.mean(np.less(ious, 0.7)):.1%}")
                for name, ious in (("SAM 2's, from the box", by_sam), ("The box itself", by_box))
            ],
        ),
    )


def write_photos(folder: Path, count: int) -> list[Path]:
    """Each is like no other."""
    folder.mkdir(parents=True)
    rng, paths = np.random.default_rng(0), [folder / f"{index:06}.jpg" for index in range(count)]
    for path in paths:
        Image.fromarray(rng.integers(0, 255, (24, 32), np.uint8)).resize((WIDTH, HEIGHT)).save(path)
    return paths


def write_labels(kind: str, photos: list[Path], objects: int = OBJECTS_PER_PHOTO) -> None:
    """Beside the photos."""
    rng, angles = np.random.default_rng(0), np.linspace(0, 2 * np.pi, CORNERS, endpoint=False)
    middles = rng.uniform(40, (WIDTH - 40, HEIGHT - 40), (len(photos), objects, 1, 2))
    polygons = (middles + np.column_stack([40 * np.cos(angles), 15 * np.sin(angles)])).round(1)
    if kind == "COCO":
        listed = [{"id": id_, "file_name": p.name, "height": HEIGHT, "width": WIDTH} for id_, p in enumerate(photos)]
        rows = [
            {"id": id_, "image_id": id_ // objects, "category_id": 1, "segmentation": [points]}
            for id_, points in enumerate(polygons.reshape(-1, 2 * CORNERS).tolist())
        ]
        labels = {"images": listed, "annotations": rows, "categories": [{"id": 1, "name": "ship"}]}
        photos[0].with_name("labels.json").write_text(json.dumps(labels))
        return
    for photo, own in zip(photos, polygons, strict=True):
        if kind == "YOLO":
            np.savetxt(
                photo.with_suffix(".txt"), np.insert((own / (WIDTH, HEIGHT)).reshape(objects, -1), 0, 0, 1), "%g"
            )
        else:
            shapes = [{"label": "ship", "points": points} for points in own.tolist()]
            photo.with_suffix(".json").write_text(json.dumps({"shapes": shapes, "imagePath": photo.name}))


def import_growth(folder: Path, counts: tuple[int, ...] = (10_000, 100_000)) -> None:
    photos, rows = write_photos(folder / "photos", max(counts) // OBJECTS_PER_PHOTO), []
    for kind in ("COCO", "LabelMe", "YOLO"):
        rows.append(row := [kind])
        for count in counts:
            (source := folder / f"{kind}-{count}").mkdir()
            own = [source / photo.name for photo in photos[: count // OBJECTS_PER_PHOTO]]
            for link in own:
                link.hardlink_to(folder / "photos" / link.name)
            write_labels(kind, own)
            seconds, memory, printed = run("import", source, "--out", f"{source}-imported")
            assert "Dropped nothing" in printed and f" {count} " in printed, printed
            row.append(f"{seconds:.1f} s, {memory:.0f} MB")
    publish(
        "import",
        f"CPU time and peak memory of `import`, with {OBJECTS_PER_PHOTO} polygons of {CORNERS} corners on each "
        f"{WIDTH} x {HEIGHT} photo.",
        table(("Labels", *(f"{count:,} annotations" for count in counts)), rows),
    )


def dedupe_growth(folder: Path, counts: tuple[int, ...] = (1_000, 10_000)) -> None:
    rows = []
    for count in counts:
        photos = write_photos(source := folder / f"copies-{count}", count)
        planted = count // 20
        for original, copy in zip(photos[:planted], photos[-planted:], strict=True):
            Image.open(original).crop((8, 6, WIDTH, HEIGHT)).resize((WIDTH, HEIGHT)).save(copy, quality=50)
        write_labels("COCO", photos, objects=1)
        run("import", source, "--out", dataset := f"{source}-imported")
        seconds, memory, printed = run("dedupe", dataset)
        pairs = [sorted(int(Path(word).stem) for word in line.split() if "/" in word) for line in printed.splitlines()]
        right = sum(later - earlier == count - planted for earlier, later in pairs[:-1])
        rows.append((f"{count:,}", f"{seconds:.1f}", f"{memory:.0f}", f"{right} of {planted}", len(pairs) - 1 - right))
    publish(
        "dedupe",
        "`dedupe` on generated photos, of which a twentieth are cropped and recompressed copies.",
        table(("Photos", "CPU seconds", "Peak memory, MB", "Copies found", "False copies"), rows),
    )


def main(sam: bool = True, imports: bool = True, dedupe: bool = True) -> None:
    if sam:
        sam_masks()
    with tempfile.TemporaryDirectory() as folder:
        if imports:
            import_growth(Path(folder))
        if dedupe:
            dedupe_growth(Path(folder))


if __name__ == "__main__":
    typer.run(main)
