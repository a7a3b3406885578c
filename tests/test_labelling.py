"""`seamask dataset label`, with the real SAM 2 and a real server."""

import json

import numpy as np
import pytest
from helpers import box_mask, encoded, iou, seamask, seascape
from label_files import BOXED, MASK, PHOTO, YOLO_BOX, YOLO_POLYGON, write_folder, yolo
from PIL import Image

from seamask import rle
from seamask_serving.seascape import draw_seascape
from seamask_training.curation import labelling
from seamask_training.curation.commands import SAM
from seamask_training.curation.sam import Sam
from seamask_training.data import shapes as drawn_shapes
from seamask_training.data.dataset import read_for_training, read_splits
from seamask_training.errors import DatasetError
from seamask_training.importing.run import import_dataset


def dataset_of(files, folder):
    import_dataset(write_folder(folder / "source", files), folder / "boxes")
    return folder / "boxes"


def test_boxes_become_masks_and_a_stopped_run_resumes(tmp_path, monkeypatch):
    more = {"images/b.jpg": PHOTO + b"b", "labels/b.txt": YOLO_BOX + "0" + YOLO_POLYGON[1:], "images/c.jpg": PHOTO}
    boxes, target = dataset_of(yolo(YOLO_BOX, **more), tmp_path), tmp_path / "masks"
    with pytest.raises(DatasetError, match="seamask dataset label"):
        read_for_training(boxes)
    calls, outline = [], Sam.outline

    def interrupted_once(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return outline(*arguments)

    monkeypatch.setattr(Sam, "outline", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        labelling.outline_boxes(boxes, target, SAM, as_labelme=False)
    with pytest.raises(DatasetError, match="not a dataset"):
        read_splits(target)
    labelling.outline_boxes(boxes, target, SAM, as_labelme=False)
    assert len(calls) == 3
    assert {path.name for path in target.iterdir()} == {"train", "train.json"}

    split = read_splits(target)["train"]
    assert "model-labelled from boxes by sam2.1-hiera-tiny" in split.description
    marks = [[(row.class_name, row.box_only, row.model_labelled) for row in photo.outlines] for photo in split.photos]
    assert marks == [[("ship", False, True)], [("buoy", False, False), ("ship", False, True)], []]
    assert iou(split.photos[0].outlines[0].mask, rle.encode(MASK)) >= 0.95
    with pytest.raises(DatasetError, match="has an outline already"):
        labelling.outline_boxes(target, tmp_path / "again", SAM, as_labelme=False)


def test_a_small_object_of_a_large_frame_gets_its_own_outline():
    small, frame = np.asarray(Image.fromarray(MASK).resize((64, 48))), np.zeros((2160, 3840), bool)
    frame[-48:, -64:] = small
    pixels = np.repeat(frame[..., None] * np.uint8(255), 3, 2)
    (mask,) = Sam(SAM).outline(pixels, list(rle.boxes([rle.encode(frame)])))
    assert iou(mask, rle.encode(frame)) >= 0.85


def test_a_folder_that_holds_no_sam_is_named(tmp_path):
    with pytest.raises(DatasetError, match=r"cannot load .*source"):
        labelling.outline_boxes(dataset_of(BOXED["YOLO"], tmp_path), tmp_path / "out", str(tmp_path / "source"), False)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("for_labelme", [False, True])
def test_a_served_model_pre_labels_photos(for_labelme, server, client, tmp_path):
    files = {"north/a.jpg": seascape(), "sea.jpg": encoded(draw_seascape(ships=False)), "cut.jpg": seascape()[:900]}
    photos, target = write_folder(tmp_path / "photos", files), tmp_path / "labelled"
    command = ["dataset", "label", photos, "--model", "ships", "--url", server.url, "--out", target]
    assert "cut.jpg: photo dropped" in seamask(*command, *["--labelme"] * for_labelme)
    if for_labelme:
        assert json.loads((target / "train/north/a.json").read_text())["imagePath"] == "a.jpg"
        import_dataset(target, target := tmp_path / "corrected")
    ships, sea = read_splits(target)["train"].photos
    assert (ships.name, sea.outlines) == ("north/a.jpg", [])
    assert [(row.class_name, row.model_labelled) for row in ships.outlines] == [("ship", True)] * 2
    for row, mask in zip(ships.outlines, client.segment(seascape(), "ships").rle, strict=True):
        assert iou(row.mask, mask) >= 0.97


def ring_and_island():
    ring = rle.decode([drawn_shapes.circle(100, 100, radius, MASK.shape) for radius in (90, 60, 30)])
    return rle.encode(ring[0] & ~ring[1] | ring[2])


@pytest.mark.parametrize(
    "mask",
    [rle.encode(MASK), ring_and_island(), box_mask((9, 9), 0, 0, 9, 9), box_mask((9, 9), 4, 4, 5, 5)],
    ids=["hull", "ring and island", "everything", "one pixel"],
)
def test_polygons_for_labelme_cover_the_mask(mask):
    parts = [np.ravel(points).tolist() for points in labelling._polygons(mask)]
    assert iou(drawn_shapes.polygons(parts, mask["size"]), mask) >= 0.97
