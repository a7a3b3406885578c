"""Losses that both families use."""

import torch
from torch import Tensor
from torch.nn import functional

FOCAL_ALPHA = 0.25
FOCAL_GAMMA = 2


def focal_loss(logits: Tensor, targets: Tensor) -> Tensor:
    return quality_focal_loss(logits, targets) * torch.where(targets > 0, FOCAL_ALPHA, 1 - FOCAL_ALPHA)


def quality_focal_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Focal loss for targets anywhere from 0 to 1."""
    error = (logits.sigmoid() - targets).abs()
    return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none") * error.pow(FOCAL_GAMMA)


def dice_loss(predicted: Tensor, truth: Tensor) -> Tensor:
    """One loss for each mask of [N, h, w]."""
    return 1 - 2 * (predicted * truth).sum((1, 2)) / ((predicted.square() + truth.square()).sum((1, 2)) + 1e-3)
