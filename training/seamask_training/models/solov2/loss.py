"""Which cell answers for which object, and the loss that follows."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from seamask_training.models.cells import flatten_cells
from seamask_training.models.layers import centres
from seamask_training.models.losses import dice_loss, focal_loss, quality_focal_loss
from seamask_training.models.segmenter import MASK_STRIDE, Labels
from seamask_training.models.solov2.config import Solov2Config
from seamask_training.models.solov2.heads import Head, HeadMaps


def losses(head: Head, maps: HeadMaps, labels: list[Labels], config: Solov2Config) -> dict[str, Tensor]:
    class_logits = flatten_cells(maps.class_logits).float()
    class_targets = torch.zeros_like(class_logits)
    grids = [(level.shape[2], level.shape[3]) for level in maps.class_logits]
    cell_sizes = head.cell_sizes(maps)
    every_cell = torch.arange(class_logits.shape[1], device=class_logits.device).expand(len(labels), -1)
    per_image = zip(head.cell_kernels(maps, every_cell), maps.mask_feature.float(), labels, class_targets, strict=True)

    dice, bce = [], []
    for kernels, mask_feature, image_labels, targets in per_image:
        owners = torch.from_numpy(assign(image_labels, grids, cell_sizes, config)).to(kernels.device)
        cells = torch.nonzero(owners >= 0)[:, 0]
        objects = owners[cells]
        logits = head.mask_logits(kernels[None, cells], mask_feature[None])[0]
        truth = image_labels.masks[objects]
        predicted = logits.sigmoid()
        dice.append(dice_loss(predicted, truth))
        if config.bce_weight:
            bce.append(_bce_near_boxes(logits, truth, image_labels.boxes[objects]))
        targets[cells, image_labels.classes[objects]] = _iou(predicted.detach(), truth) if config.iou_scores else 1.0

    positives = max(1, sum(len(terms) for terms in dice))
    focal = quality_focal_loss if config.iou_scores else focal_loss
    terms = {
        "focal": focal(class_logits, class_targets).sum() / positives,
        "dice": config.dice_weight * torch.cat(dice).sum() / positives,
    }
    if bce:
        terms["bce"] = config.bce_weight * torch.cat(bce).sum() / positives
    return terms


def assign(
    labels: Labels, grids: list[tuple[int, int]], cell_sizes: list[tuple[float, float]], config: Solov2Config
) -> NDArray[np.int64]:
    """For the cells of every level, in order, the index of the object that each answers for, or -1.

    An object gets the cells that touch the region around its centre of mass, 3 x 3 at most, on each level whose
    scale range holds it. Where two want one cell, the smaller wins.
    """
    sides = (labels.boxes[:, 2:] - labels.boxes[:, :2]).flip(1).cpu().numpy()  # height, width
    mass_centres = _centres_of_mass(labels.masks).cpu().numpy()
    scales = np.sqrt(sides.prod(1)).clip(config.scale_ranges[0][0], config.scale_ranges[-1][1])
    levels = []
    for grid, cell, (smallest, largest) in zip(grids, np.array(cell_sizes), config.scale_ranges, strict=True):
        owners = np.full(grid, -1, np.int64)
        middle = mass_centres / cell
        radius = np.maximum(sides * config.centre_region / 2 / cell, config.min_centre_radius).clip(max=1)
        first, last = np.floor(middle - radius).astype(int).clip(min=0), np.floor(middle + radius).astype(int) + 1
        for index in np.argsort(-scales):
            if smallest <= scales[index] <= largest:
                owners[first[index, 0] : last[index, 0], first[index, 1] : last[index, 1]] = index
        levels.append(owners.ravel())
    return np.concatenate(levels)


def _iou(predicted: Tensor, truth: Tensor) -> Tensor:
    shared = torch.minimum(predicted, truth).sum((1, 2))
    return shared / (predicted.sum((1, 2)) + truth.sum((1, 2)) - shared).clamp(min=1e-3)


def _bce_near_boxes(logits: Tensor, truth: Tensor, boxes: Tensor) -> Tensor:
    """The mean cross-entropy in and just around each box, so that a small object counts as much as a large one."""
    x0, y0, x1, y1 = boxes[..., None].unbind(1)
    across, down = centres(truth.shape[2], MASK_STRIDE, truth), centres(truth.shape[1], MASK_STRIDE, truth)
    margin = 2 * MASK_STRIDE
    columns = ((across > x0 - margin) & (across < x1 + margin)).float()
    rows = ((down > y0 - margin) & (down < y1 + margin)).float()
    errors = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
    return ((errors * columns[:, None]).sum(2) * rows).sum(1) / (rows.sum(1) * columns.sum(1))


def _centres_of_mass(masks: Tensor) -> Tensor:
    """[N, 2]: y and x in pixels."""
    profiles = masks.sum(2), masks.sum(1)
    moments = [(profile * centres(profile.shape[1], MASK_STRIDE, masks)).sum(1) for profile in profiles]
    return torch.stack(moments, dim=1) / profiles[0].sum(1, keepdim=True).clamp(min=1e-6)
