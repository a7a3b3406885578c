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
from seamask_training.models.solov2.heads import Head, HeadMaps, as_rows

RECOGNISABLE_SIDE = 96  # in pixels: a smaller object's class counts for less, by its area


def losses(head: Head, maps: HeadMaps, labels: list[Labels], config: Solov2Config) -> dict[str, Tensor]:
    """The whole batch goes at once, because on a GPU each operation costs more to start than to run."""
    class_logits = flatten_cells(maps.class_logits).float()
    grids = [(level.shape[2], level.shape[3]) for level in maps.class_logits]
    owners = assign(labels, grids, head.cell_sizes(maps), config)
    images, cells = (torch.from_numpy(each).to(class_logits.device) for each in np.nonzero(owners >= 0))
    objects = torch.from_numpy(owners[owners >= 0]).to(class_logits.device)
    classes, boxes, truth = (each[objects] for each in _joined(labels))

    every_cell = torch.arange(class_logits.shape[1], device=class_logits.device).expand(len(labels), -1)
    kernels = head.cell_kernels(maps, every_cell)[images, cells]
    weights = kernels[:, : config.kernel_width].split((owners >= 0).sum(1).tolist())
    responses = torch.cat([own @ rows for own, rows in zip(weights, as_rows(maps.mask_feature.float()), strict=True)])
    logits = head.placed(responses.view_as(truth)[None], kernels[None])[0]
    predicted = logits.sigmoid()

    class_targets = torch.zeros_like(class_logits)
    class_targets[images, cells, classes] = _iou(predicted.detach(), truth) if config.iou_scores else 1.0
    focal = quality_focal_loss if config.iou_scores else focal_loss
    terms = {"focal": focal(class_logits, class_targets), "dice": config.dice_weight * dice_loss(predicted, truth)}
    if config.bce_weight:
        terms["bce"] = config.bce_weight * _bce_near_boxes(logits, truth, boxes)
    if config.iou_scores and class_logits.shape[2] > 1:  # alone, their loss barely tells similar classes apart
        clarity = ((boxes[:, 2:] - boxes[:, :2]).prod(1) / RECOGNISABLE_SIDE**2).clamp(max=1)
        terms["class"] = 2 * clarity * functional.cross_entropy(class_logits[images, cells], classes, reduction="none")
    return {name: term.sum() / max(1, len(objects)) for name, term in terms.items()}


def assign(
    labels: list[Labels], grids: list[tuple[int, int]], cell_sizes: list[tuple[float, float]], config: Solov2Config
) -> NDArray[np.int64]:
    """[B, the cells of every level]: the object that each answers for, counted through the batch, or -1.

    An object gets the cells that touch the region around its centre of mass, 3 x 3 at most, on each level whose
    scale range holds it. Where two want one cell, the smaller wins.
    """
    every = _joined(labels)
    images = np.repeat(np.arange(len(labels)), [len(each.classes) for each in labels])
    sides = (every.boxes[:, 2:] - every.boxes[:, :2]).flip(1).cpu().numpy()  # height, width
    mass_centres = _centres_of_mass(every.masks).cpu().numpy()
    scales = np.sqrt(sides.prod(1)).clip(config.scale_ranges[0][0], config.scale_ranges[-1][1])
    largest_first = np.argsort(-scales)
    levels = []
    for grid, cell, (smallest, largest) in zip(grids, np.array(cell_sizes), config.scale_ranges, strict=True):
        owners = np.full((len(labels), *grid), -1, np.int64)
        middle = mass_centres / cell
        radius = np.maximum(sides * config.centre_region / 2 / cell, config.min_centre_radius).clip(max=1)
        first, last = np.floor(middle - radius).astype(int).clip(min=0), np.floor(middle + radius).astype(int) + 1
        for index in largest_first[((smallest <= scales) & (scales <= largest))[largest_first]]:
            owners[images[index], first[index, 0] : last[index, 0], first[index, 1] : last[index, 1]] = index
        levels.append(owners.reshape(len(labels), -1))
    return np.concatenate(levels, axis=1)


def _joined(labels: list[Labels]) -> Labels:
    return Labels(*map(torch.cat, zip(*labels, strict=True)))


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
