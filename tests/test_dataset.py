import json

import numpy as np
import pytest
from helpers import write_shapes
from PIL import Image

from seamask import rle
from seamask_training.data.dataset import read_for_training, read_split, read_validation
from seamask_training.errors import DatasetError

SIZE = (128, 192)


def edit(dataset, change):
    labels = json.loads((dataset / "train.json").read_text())
    change(labels)
    (dataset / "train.json").write_text(json.dumps(labels))


def test_classes_and_empty_photos_are_read(shapes):
    split = read_split(shapes, "train")
    assert split.classes == ("box", 'wedge "楔" [b]')
    assert [len(photo.outlines) for photo in split.photos] == [2] * 7 + [0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_by_windows_reads_the_same(shapes, encoding):
    before, path = read_split(shapes, "train"), shapes / "train.json"
    path.write_text(json.dumps(json.loads(path.read_text()), ensure_ascii=False, indent=1), encoding, newline="\r\n")
    assert read_split(shapes, "train").photos[0].outlines == before.photos[0].outlines


@pytest.mark.parametrize("compressed", [True, False])
def test_rle_reads_as_the_same_mask(shapes, compressed):
    mask = read_split(shapes, "train").photos[0].outlines[0].mask
    flat = rle.decode([mask])[0].T.ravel()
    runs = np.diff(np.flatnonzero(np.diff(flat, prepend=False)), prepend=0, append=flat.size).tolist()
    edit(
        shapes,
        lambda labels: labels["annotations"][0].update(segmentation=mask if compressed else mask | {"counts": runs}),
    )
    assert read_split(shapes, "train").photos[0].outlines[0].mask == mask


@pytest.mark.parametrize(
    ("table", "change", "cause"),
    [
        ("annotations", {"segmentation": []}, "annotation 0: .*neither an outline nor a box"),
        ("annotations", {"segmentation": [[1, 2, 3, 4, 5, 6, 7]]}, "x, y pairs"),
        ("annotations", {"segmentation": {"size": [5, 5], "counts": [25]}}, r"\(5, 5\)"),
        ("annotations", {"segmentation": {"size": [128, 192], "counts": "99999999"}}, "do not add up"),
        ("annotations", {"area": float("nan")}, "annotations.0.area"),
        ("annotations", {"category_id": 3}, "no category has the id 3"),
        ("annotations", {"image_id": 99}, "no image has the id 99"),
        ("images", {"file_name": "gone.png"}, "gone.png"),
        ("images", {"id": 1}, "images: .*two have the id 1"),
        ("images", {"width": None}, "images.0.width"),
    ],
)
def test_a_fault_in_the_labels_is_named(shapes, table, change, cause):
    edit(shapes, lambda labels: labels[table][0].update(change))
    with pytest.raises(DatasetError, match=cause):
        read_split(shapes, "train")


def test_a_box_is_read_but_never_trained_on(shapes):
    edit(shapes, lambda labels: labels["annotations"][0].update(segmentation=[], bbox=[5, 5, 20, 10]))
    assert read_split(shapes, "train").boxes == 1
    with pytest.raises(DatasetError, match=r"a box is not a mask.*seamask dataset label"):
        read_for_training(shapes)


def test_a_name_from_a_mac_finds_its_file(shapes):
    photo = (shapes / "train" / "0.png").rename(shapes / "train" / "caf\u00e9.png")
    edit(shapes, lambda labels: labels["images"][0].update(file_name=".\\cafe\u0301.png"))
    assert read_split(shapes, "train").photos[0].path == photo


def test_a_photo_that_is_not_the_size_of_its_labels_is_named(shapes):
    Image.new("RGB", (128, 192)).save(shapes / "train" / "0.png")
    with pytest.raises(DatasetError, match=r"0.png.*\(192, 128\)"):
        read_split(shapes, "train").photos[0].frame(SIZE)


def test_validation_photos_are_set_aside_when_there_are_none(tmp_path):
    write_shapes(tmp_path, [("train", 21)])
    training, held = ({photo.path for photo in split.photos} for split in read_for_training(tmp_path))
    assert (len(training), len(held), training & held) == (19, 2, set())
    assert {photo.path for photo in read_validation(tmp_path).photos} == held
