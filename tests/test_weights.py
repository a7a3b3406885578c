import pytest
import torch

from seamask.files import replacing
from seamask_training import weights
from seamask_training.errors import RunError


def test_saving_and_loading_again_changes_nothing(starter_weights, tmp_path):
    model, card = weights.load(starter_weights)
    weights.save(tmp_path / "copy", model, card)
    again, same_card = weights.load(tmp_path / "copy")
    assert same_card == card
    assert all(torch.equal(tensor, again.state_dict()[name]) for name, tensor in model.state_dict().items())


def test_a_newer_format_is_refused_by_name(starter_weights, tmp_path):
    model, card = weights.load(starter_weights)
    weights.save(tmp_path / "new", model, card.model_copy(update={"format_version": 99}))
    with pytest.raises(RunError, match=r"new has format 99.*upgrade"):
        weights.load(tmp_path / "new")


def test_damaged_weights_are_refused_by_name(starter_weights, tmp_path):
    (tmp_path / "cut").write_bytes(starter_weights.read_bytes()[:-100])
    with pytest.raises(RunError, match="cut is damaged"):
        weights.load(tmp_path / "cut")


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    (tmp_path / "file").write_text("earlier")
    with pytest.raises(OSError, match="full"), replacing(tmp_path / "file") as partial:
        partial.write_text("half")
        raise OSError("the disk is full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
