"""The committed models, served."""

from itertools import product

import numpy as np
import pytest
from accuracy import frames_with_algae, ious_across_resolutions, shore_camera_errors, tiled
from common import answers, served

from seamask import contract, images
from seamask_serving import parity
from seamask_serving.plans.check import sample_frames
from seamask_serving.repository import INT8_GRAPH, STARTERS, read_config, select
from seamask_serving.runtimes import OPENVINO
from seamask_training.data.dataset import read_validation
from seamask_training.evaluate import evaluate_served
from seamask_training.importing.run import Options, import_dataset

NAMES = [model.name for model in select(STARTERS)]


@pytest.fixture(scope="module")
def float_client():
    with served("onnxruntime") as client:
        yield client


def test_int8_keeps_the_accuracy(client, float_client, data):
    split = read_validation(data / "ships")
    int8, exact = (evaluate_served(each, "ships", split)["mask"]["AP"] for each in (client, float_client))
    assert int8 >= max(0.795, exact - 0.015)


def test_the_runtimes_agree(client, float_client, ship_photos, data):
    photos = {"ships": ship_photos[:12], "algae": images.find_images(data / "sargassum")}
    with served("pytorch") as torch_client:
        for model, int8_limits in (("ships", parity.Agreement(0.95, 0.03)), ("algae", parity.INT8_LIMITS)):
            expected, exact, int8 = (
                answers(each, model, photos[model]) for each in (torch_client, float_client, client)
            )
            parity.require(parity.agreement(expected, exact), parity.Agreement(0.999, 1e-4), f"{model} in float")
            parity.require(parity.agreement(expected, int8), int8_limits, f"{model} in INT8")


def test_360p_and_1080p_give_the_same_mask(client, ship_photos):
    assert np.median(ious_across_resolutions(client, ship_photos[:30])) >= 0.96


def test_coastlines_are_not_ships(client, data):
    false_ships, found, _ = shore_camera_errors(client, "ships")
    assert false_ships <= 0.1
    assert found >= 11


def test_48_photos_in_one_frame_give_about_48_ships(client, data):
    assert 40 <= len(client.segment(tiled(images.find_images(data / "ships" / "val")), "ships")) <= 56


def test_ship_types_tells_the_types_apart(client, data, tmp_path):
    import_dataset(data / "ship-types", tmp_path / "boxes", Options())
    assert evaluate_served(client, "ship_types", read_validation(tmp_path / "boxes"))["box"]["AP50"] >= 0.79
    assert "model-labelled" in client.info("ship_types")["trained_on"]


@pytest.mark.parametrize("name", NAMES)
def test_a_frame_with_no_picture_shows_nothing(name, client):
    rng = np.random.default_rng(0)
    for colour, noise in product((0, 12, 128, 255, (255, 0, 0)), (0, 4)):
        frame = (rng.normal(0, noise, (540, 960, 1)) + np.full(3, colour)).clip(0, 255).astype(np.uint8)
        assert not client.segment(frame, name), (colour, noise)


def test_coastlines_are_not_algae(client, data):
    alarms, frames = frames_with_algae(client, data / "shore-cameras")
    assert alarms <= 0.05 * frames


def test_real_sargassum_is_found(client, data):
    found = [client.segment(photo, "algae") for photo in images.find_images(data / "sargassum")]
    assert sum(each.coverage().get("sargassum", 0) > 0.02 for each in found) >= 6


def test_algae_says_that_it_learnt_from_synthetic_scenes(client):
    info = client.info("algae")
    assert info["classes"] == ["ulva_prolifera", "sargassum", "disturbance"]
    assert "synthetic" in info["trained_on"]
    assert "--from algae" in info["trained_on"]


@pytest.mark.parametrize("name", NAMES)
def test_every_step_is_bounded_and_warmed_up(name):
    paths = [path for suffix in contract.STEP_SUFFIXES for path in (STARTERS / f"{name}{suffix}").rglob("*.pbtxt")]
    assert len(paths) == 6
    for config in map(read_config, paths):
        assert config.dynamic_batching.default_queue_policy.max_queue_size > 0
        assert config.model_warmup


@pytest.mark.parametrize("name", NAMES)
def test_a_starter_is_three_small_files(name):
    files = list((STARTERS / f"{name}_backbone_heads" / "1").glob("*.*"))
    assert len(files) == 3
    assert sum(file.stat().st_size for file in files) <= 14e6


@pytest.mark.parametrize("name", NAMES)
def test_the_int8_graph_draws_only_what_reaches_the_threshold_and_answers_the_same(name):
    network = OPENVINO.load(STARTERS / f"{name}_backbone_heads" / "1" / INT8_GRAPH, 1)
    pixels = sample_frames((544, 960))[2].pixels[None]
    every, some, none = (network(pixels, np.float32([[threshold]])) for threshold in (0, 0.2, 1))
    drawn = [int(each.slot_masks[0].any((1, 2)).sum()) for each in (none, some, every)]
    assert drawn[0] <= 1 < drawn[1] < drawn[2]
    kept = every.slot_scores >= 0.2
    assert (kept == (some.slot_scores >= 0.2)).all()
    np.testing.assert_allclose(some.slot_scores[kept], every.slot_scores[kept], atol=1e-4)
    assert np.abs(some.slot_masks[kept].astype(int) - every.slot_masks[kept]).max() <= 1
