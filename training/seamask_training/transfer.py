"""Starting a model from another's weights, whatever its classes."""

import torch

from seamask_training.errors import RunError
from seamask_training.models.families import build_model
from seamask_training.models.segmenter import Segmenter
from seamask_training.weights import ModelCard


def transfer(source: Segmenter, source_card: ModelCard, model: Segmenter, card: ModelCard) -> None:
    """Copy every weight. A class keeps what was learnt under its name, and a new one starts as their mean."""
    stored, own = source.state_dict(), model.state_dict()
    wider = build_model(card.architecture, len(card.classes) + 1).state_dict()
    per_class = {name for name in own if own[name].shape != wider[name].shape}
    if stored.keys() != own.keys() or any(stored[name].shape != own[name].shape for name in own.keys() - per_class):
        raise RunError(f"the weights to start from are of {source_card.preset}, and do not fit this {card.preset}")
    with torch.no_grad():
        for name, tensor in own.items():
            if name not in per_class:
                tensor.copy_(stored[name])
                continue
            for row, class_name in enumerate(card.classes):
                known = class_name in source_card.classes
                tensor[row] = stored[name][source_card.classes.index(class_name)] if known else stored[name].mean(0)
