"""Every command of docs/your-own-data.md, on a few real photos."""

import json
import shutil
from itertools import chain

from walkthrough import commands, copy_labelled, follow

from seamask_serving.repository import STARTERS, select
from seamask_training.data.dataset import read_splits

QUICKER = {r"--minutes \d+": "--steps 2", "--with-starters": "--with-starters --runtime onnxruntime"}


def test_boxes_of_other_classes_become_a_model_beside_the_starters(data, ship_photos, tmp_path):
    photos = sorted((data / "ship-types" / "valid" / "images").iterdir())
    labels = {photo: (photo.parents[1] / "labels" / f"{photo.stem}.txt").read_text() for photo in photos}
    photos = [each for kind in "04" for each in [photo for photo in photos if labels[photo].startswith(kind)][:3]]
    copy_labelled(photos, tmp_path / "my-labels")  # three cargo ships and three warships
    (tmp_path / "new-photos").mkdir()
    for photo in (photos[0], ship_photos[0]):
        shutil.copy(photo, tmp_path / "new-photos")

    printed = "".join(step.printed for step in follow(chain(*commands()), tmp_path, QUICKER))

    served = {model.name: model.info for model in select(tmp_path / "models")}
    assert served.keys() == {"harbour", *(model.name for model in select(STARTERS))}
    assert all(f"Loaded {name} on" in printed for name in served)
    assert served["harbour"]["classes"] == ["ship", "warship"]
    assert "model-labelled" in served["harbour"]["trained_on"]
    found = json.loads((tmp_path / "found" / "results.coco.json").read_text())
    assert [list(image["coverage"]) for image in found["images"]] == [["ship", "warship"]] * 2
    assert "Found 1 duplicate(s)" in printed
    vessels = read_splits(tmp_path / "vessels").values()
    assert (sum(len(split.photos) for split in vessels), {split.classes for split in vessels}) == (7, {("vessel",)})
