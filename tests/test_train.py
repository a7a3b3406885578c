import json
import multiprocessing
import time
from dataclasses import replace

import pytest
from helpers import seamask

from seamask_training import presets, weights
from seamask_training.errors import DatasetError, RunError
from seamask_training.schedule import Schedule
from seamask_training.train import Settings, train

SIZE = (128, 192)


def train_small(settings, run):
    """The lite preset, on scenes small enough for a test."""
    lite = presets.PRESETS["solov2-gala-lite"]
    small = replace(lite, input_size=SIZE, recipe=replace(lite.recipe, batches=((2, SIZE),)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(presets.PRESETS, "small", small)
        train(settings, run)


def history(run):
    return json.loads((run / "history.json").read_text())


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(shapes, tmp_path, capsys):
    settings, run = Settings("small", shapes, steps=40, seed=3), tmp_path / "killed"
    process = multiprocessing.get_context("spawn").Process(target=train_small, args=(settings, run))
    process.start()
    while process.is_alive() and not (run / "checkpoint.pt").exists():
        time.sleep(0.01)
    process.kill()
    process.join()

    with pytest.raises(RunError, match="seed 3, not 4"):
        train_small(replace(settings, seed=4), run)
    train_small(settings, run)
    assert "Resuming at step" in capsys.readouterr().out
    train_small(settings, tmp_path / "unbroken")
    assert history(run)["losses"] == history(tmp_path / "unbroken")["losses"]
    assert (run / "weights.safetensors").read_bytes() == (tmp_path / "unbroken" / "weights.safetensors").read_bytes()

    train_small(settings, run)
    assert "already finished" in capsys.readouterr().out


def test_a_run_is_still_its_own_once_its_starting_weights_are_replaced(shapes, tmp_path, capsys):
    train_small(Settings("small", shapes, steps=1), tmp_path / "first")
    model, card = weights.load(start := tmp_path / "first" / "weights.safetensors")
    for photos in ("old photos", "new photos"):
        weights.save(start, model, card.model_copy(update={"trained_on": photos}))
        train_small(Settings("small", shapes, steps=1, start=str(start)), tmp_path / "second")
    assert "already finished" in capsys.readouterr().out


def test_a_chain_of_runs_names_each_dataset_once(shapes, tmp_path):
    train_small(Settings("small", shapes, steps=1), tmp_path / "first")
    model, card = weights.load(start := tmp_path / "first" / "weights.safetensors")
    weights.save(start, model, card.model_copy(update={"trained_on": "8 photos of shapes, after old photos"}))
    train_small(Settings("small", shapes, steps=1, start=str(start)), tmp_path / "second")
    _, card = weights.load(tmp_path / "second" / "weights.safetensors")
    assert card.trained_on == "8 photos of shapes, after old photos"


def test_the_command_trains_and_evaluate_scores_the_run(shapes, tmp_path):
    run = tmp_path / "my run"
    seamask("train", "solov2-gala-lite", shapes, "--out", run, "--minutes", 0.1, "--attention", "se")
    assert {"curves.png", "predictions.jpg", "checkpoint.pt", "samples"} <= {path.name for path in run.iterdir()}
    _, card = weights.load(run / "weights.safetensors")
    assert (card.architecture.attention, card.classes[0], card.trained_on) == ("se", "box", "8 photos of shapes")
    assert card.score_threshold == history(run)["validations"][-1]["score_threshold"]

    assert 'wedge "楔" [b]' in seamask("evaluate", run, shapes, "--json", tmp_path / "scores.json")
    assert list(json.loads((tmp_path / "scores.json").read_text())["classes"]) == list(card.classes)


def test_a_damaged_photo_is_named_before_training_starts(shapes, tmp_path):
    (shapes / "val" / "1.png").write_bytes((shapes / "val" / "1.png").read_bytes()[:900])
    with pytest.raises(DatasetError, match=r"1\.png: it is damaged"):
        train_small(Settings("small", shapes, steps=1), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_weights_without_a_checkpoint_are_not_overwritten(shapes, tmp_path):
    (tmp_path / "weights.safetensors").write_text("precious")
    with pytest.raises(RunError, match="another --out"):
        train_small(Settings("small", shapes, steps=1), tmp_path)


@pytest.mark.parametrize("validation_s", [1, 20, 85])
def test_a_timed_schedule_ends_on_time_with_its_last_validation(validation_s):
    schedule, checks = Schedule(budget_s=600, total_steps=1), 0
    while not schedule.finished:
        schedule.elapsed_s += 0.5
        schedule.finished = schedule.progress >= 1
        if schedule.validation_is_due:
            schedule.count_validation(validation_s)
            checks += 1
    assert schedule.elapsed_s == pytest.approx(600, abs=1)
    assert checks >= 2
    assert checks * validation_s <= 0.3 * 600


@pytest.mark.parametrize("name", presets.PRESETS)
def test_the_rate_warms_up_and_has_decayed_by_the_end(name):
    factor = presets.PRESETS[name].recipe.rate_factor
    assert max(factor(0), factor(1)) < 0.02 < 0.9 < factor(0.1)
