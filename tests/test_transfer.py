import pytest
import torch

from seamask_training import runs, weights
from seamask_training.errors import RunError
from seamask_training.models.families import build_model
from seamask_training.transfer import transfer


@pytest.mark.parametrize("starter", ["ships", "algae"])
def test_a_class_keeps_its_weights_under_its_name(starter):
    source, source_card = weights.load(runs.find_weights(starter))
    card = source_card.model_copy(update={"classes": ("kelp", source_card.classes[0])})
    model = build_model(card.architecture, 2)
    transfer(source, source_card, model, card)
    per_class = 0
    for name, tensor in model.state_dict().items():
        stored = source.state_dict()[name]
        if stored.shape == tensor.shape:
            assert torch.equal(tensor, stored)
        else:
            per_class += 1
            assert torch.equal(tensor, torch.stack([stored.mean(0), stored[0]]))
    assert per_class


def test_weights_of_another_architecture_are_refused():
    ships, algae = (weights.load(runs.find_weights(name)) for name in ("ships", "algae"))
    with pytest.raises(RunError, match="of solov2-gala-lite, and do not fit this algaemask-lite"):
        transfer(*ships, *algae)
