"""Files that a release wrote, which every later one must open whole. Never write an archive in `stored` again."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import ROOT, iou
from PIL import Image

from seamask import Client
from seamask.watch.plot import plot
from seamask.watch.site import read_cameras
from seamask_serving import runtimes
from seamask_serving.errors import RepositoryError
from seamask_serving.launcher import serving
from seamask_serving.repository import CONFIG_FILE, read_config, select, write_config
from seamask_training import predictor, presets, weights
from seamask_training.data.dataset import read_split
from seamask_training.train import Settings, train


@pytest.fixture(params=sorted((ROOT / "tests" / "stored").glob("*.tar.xz")), ids=lambda path: path.name)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path / "stored", filter="data")
    return tmp_path / "stored"


@pytest.mark.parametrize("family", ["solov2", "algaemask"])
def test_weights_give_the_scores_that_they_gave(family, stored):
    model, card = weights.load(stored / f"{family}.safetensors")
    assert (card.classes, card.input_size) == (("box", 'wedge "楔" [b]'), (128, 192))
    scores = predictor.run(model, np.array(Image.open(stored / "shapes" / "val" / "0.png"))[None]).slot_scores[0]
    assert scores == pytest.approx(json.loads((stored / "scores.json").read_text())[family], abs=1e-3)


def test_a_checkpoint_resumes_on_its_dataset(stored, monkeypatch, capsys):
    lite, (_, card) = presets.PRESETS["solov2-gala-lite"], weights.load(stored / "solov2.safetensors")
    recipe = replace(lite.recipe, batches=((2, card.input_size),), backbone_rate=1.0)
    monkeypatch.setitem(presets.PRESETS, "tiny", presets.Preset(card.architecture, card.input_size, recipe))
    train(Settings("tiny", stored / "shapes", steps=150), stored / "run")
    assert "Resuming at step 148" in capsys.readouterr().out
    history = json.loads((stored / "run" / "history.json").read_text())
    assert [row["step"] for row in history["losses"]] == list(range(1, 151))
    assert history["validations"][-1]["AP50"] > 0.5


@pytest.mark.parametrize("runtime", [runtimes.OPENVINO, runtimes.ONNXRUNTIME], ids=lambda runtime: runtime.name)
def test_a_repository_gives_the_answers_that_it_gave(runtime, stored):
    results = json.loads((stored / "segmented" / "results.coco.json").read_text())
    photo = results["images"][0]
    expected = {row["category_id"]: row for row in results["annotations"] if row["image_id"] == photo["id"]}
    with serving(select(stored / "models", runtime=runtime)) as server, Client(server.url, 60) as client:
        found = client.segment(stored / "shapes" / "val" / photo["file_name"], "shapes")
    assert sorted(found.class_name) == ["box", 'wedge "楔" [b]']
    assert all(iou(row["segmentation"], expected[row["category_id"]]["segmentation"]) > 0.9 for row in found.to_coco())


def test_a_repository_of_a_newer_format_is_refused_by_name(stored):
    config = read_config(path := stored / "models" / "shapes" / CONFIG_FILE)
    config.parameters["format_version"].string_value = "99"
    write_config(path, config)
    with pytest.raises(RepositoryError, match=r"shapes/config.pbtxt has format 99.*upgrade"):
        select(stored / "models")


def test_a_dataset_a_site_and_its_rows_are_read(stored, capsys):
    assert len(read_split(stored / "shapes", "train").photos) == 8
    (camera,) = read_cameras([str(stored / "site.toml")], {})
    assert (camera.name, camera.ship_levels, camera.water_frame) == ("north pier 北", [1], (192, 128))
    plot(stored / "watched", stored / "plot.svg")
    assert "north pier" in (stored / "plot.svg").read_text()
    assert not capsys.readouterr().err  # no line was skipped
