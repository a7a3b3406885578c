import json

import numpy as np
import pytest
from helpers import seamask
from pycocotools import mask as coco_mask

from seamask import images, rle
from seamask_training.data import dataset
from seamask_training.errors import DatasetError
from seamask_training.synthetic import synthesize
from seamask_training.synthetic.canvas import CLASSES
from seamask_training.synthetic.scenery import Scenery
from seamask_training.synthetic.scenes import draw_scene


@pytest.fixture(scope="module")
def scenery(data):
    ships = dataset.read_split(data / "ships", "val").photos[:30]
    return Scenery(ships, dataset.read_unlabelled(data / "backgrounds")[::4])


@pytest.fixture(scope="module")
def scenes(scenery):
    return [draw_scene(scenery, np.random.default_rng(seed)) for seed in range(70)]


def test_a_seed_fixes_its_scene(scenery, scenes):
    pixels, outlines = draw_scene(scenery, np.random.default_rng(5))
    assert np.array_equal(pixels, scenes[5][0])
    assert outlines == scenes[5][1]


def test_scenes_have_every_class_every_size_and_nothing_at_all(scenes):
    outlines = [outline for _, each in scenes for outline in each]
    areas = coco_mask.area([outline.mask for outline in outlines])
    assert {outline.class_name for outline in outlines} == set(CLASSES)
    assert areas.min() < 100 < 0.3 * 960 * 544 < areas.max()
    assert 0.1 < np.mean([not each for _, each in scenes]) < 0.5


@pytest.mark.parametrize(("name", "channel"), [("sargassum", 0), ("ulva_prolifera", 1)])
def test_masks_lie_on_weed_of_their_colour(scenes, name, channel):
    colours = [
        pixels[rle.decode([outline.mask])[0]].mean(0)
        for pixels, outlines in scenes
        for outline in outlines
        if outline.class_name == name
    ]
    assert np.mean(np.argmax(colours, axis=1) == channel) > 0.7


def test_the_command_writes_a_dataset_and_never_overwrites_one(data, tmp_path):
    target = tmp_path / "my scenes"
    sources = ["--ships", data / "ships", "--backgrounds", data / "backgrounds"]
    seamask("dataset", "synthesize", "--out", target, "--count", 6, "--val-count", 3, *sources)
    assert [path.name for path in tmp_path.iterdir()] == ["my scenes"]
    training, validation = dataset.read_for_training(target)
    assert (len(training.photos), len(validation.photos), len(images.find_images(target))) == (6, 3, 9)
    assert training.description == synthesize.DESCRIPTION
    assert [row["name"] for row in json.loads((target / "val.json").read_text())["categories"]] == list(CLASSES)
    with pytest.raises(DatasetError, match="not empty"):
        synthesize.synthesize(target, data / "ships", data / "backgrounds", {"train": 1, "val": 1}, seed=0)
