import pytest
import torch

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


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-100], lambda data: data[:-5000] + bytes(4096) + data[-904:], lambda _: b""],
    ids=["cut short", "a lost block", "empty"],
)
def test_damaged_weights_are_refused_by_name(damage, starter_weights, tmp_path):
    weights.save(path := tmp_path / "hurt", *weights.load(starter_weights))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(RunError, match="hurt is damaged"):
        weights.load(path)


def test_weights_that_are_not_finite_are_refused(starter_weights, tmp_path):
    model, card = weights.load(starter_weights)
    next(model.parameters()).data.fill_(torch.nan)
    weights.save(tmp_path / "nan", model, card)
    with pytest.raises(RunError, match=r"nan is damaged.*not finite"):
        weights.load(tmp_path / "nan")
