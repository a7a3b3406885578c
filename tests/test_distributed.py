import json

from helpers import seamask

from seamask_training import weights


def test_two_processes_train_one_model_and_count_each_photo_once(shapes, starter_weights, tmp_path):
    """It starts from a starter with other classes, and runs by the clock, which the two must agree on."""
    command = "train", "solov2-gala-lite", shapes, "--from", "ships", "--out", tmp_path / "run", "--minutes", 0.4
    printed = seamask(*command, "--devices", 2)
    assert (printed.count("2 x cpu"), printed.count("Wrote")) == (1, 1)
    validations = json.loads((tmp_path / "run" / "history.json").read_text())["validations"]
    assert max(row["photos"] for row in validations) == 3
    card = weights.load(tmp_path / "run" / "weights.safetensors")[1]
    assert (card.classes[0], card.architecture) == ("box", weights.load(starter_weights)[1].architecture)
    assert not list((tmp_path / "run").glob(".partial*"))
