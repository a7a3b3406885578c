"""The five losses of Eq. 26."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from seamask_training.models.algaemask.config import AlgaeMaskConfig
from seamask_training.models.algaemask.fcos import FcosMaps, box_areas, box_iou, clip_boxes, decode_boxes
from seamask_training.models.algaemask.sampling import roi_align
from seamask_training.models.algaemask.targets import assign
from seamask_training.models.cells import flatten_cells
from seamask_training.models.losses import dice_loss, focal_loss
from seamask_training.models.segmenter import MASK_STRIDE, Labels


class Proposals(NamedTuple):
    """The boxes of one image that the mask head trains on."""

    boxes: Tensor  # [R, 4]
    objects: Tensor  # [R]


def box_losses(
    maps: FcosMaps, labels: list[Labels], size: tuple[int, int], config: AlgaeMaskConfig
) -> tuple[dict[str, Tensor], list[Proposals]]:
    class_logits, places = flatten_cells(maps.class_logits).float(), maps.places()[0]
    class_targets = torch.zeros_like(class_logits)
    centre, box, weights, proposals = [], [], [], []
    for geometry, image_labels, targets in zip(
        flatten_cells(maps.geometry).float(), labels, class_targets, strict=True
    ):
        cells, objects, truth, centreness = assign(image_labels, places, config)
        targets[cells, image_labels.classes[objects]] = 1
        boxes = decode_boxes(geometry[cells], places[cells])
        centre.append(functional.binary_cross_entropy_with_logits(geometry[cells, 4], centreness, reduction="sum"))
        box.append((generalized_box_iou_loss(boxes, truth) * centreness).sum())
        weights.append(centreness)
        # A predicted box stands in for the true one once it is close enough.
        proposed = torch.where(box_iou(boxes, truth)[:, None] >= 0.5, boxes.detach(), truth)
        chosen = _in_turns(objects, centreness)[: min(config.rois_per_image, 3 * len(image_labels.classes))]
        proposals.append(Proposals(clip_boxes(proposed[chosen], size), objects[chosen]))

    every = torch.cat(weights)
    terms = {
        "focal": focal_loss(class_logits, class_targets).sum() / max(1, len(every)),
        "centre": torch.stack(centre).sum() / max(1, len(every)),
        "box": torch.stack(box).sum() / every.sum().clamp(min=1e-3),
    }
    return terms, proposals


def mask_losses(
    logits: Tensor, expected_iou: Tensor, proposals: list[Proposals], labels: list[Labels], with_dice: bool
) -> dict[str, Tensor]:
    """`logits` [R, side, side] and `expected_iou` [R] follow the order of `proposals`."""
    side, count = logits.shape[2], max(1, len(logits))
    masks = torch.cat([each.masks[proposed.objects] for proposed, each in zip(proposals, labels, strict=True)])
    boxes = torch.cat([proposed.boxes for proposed in proposals])
    truth = logits.detach()
    if len(boxes):
        truth = roi_align([masks[:, None]], [MASK_STRIDE], boxes[:, None], boxes[:, :1].long() * 0, side)[:, 0]

    mask = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none").mean((1, 2))
    if with_dice:
        mask = mask + dice_loss(logits.sigmoid(), truth)
    inside, true_inside = logits > 0, truth >= 0.5
    beyond_the_box = (masks.sum((1, 2)) * MASK_STRIDE**2 * side**2 / box_areas(boxes) - truth.sum((1, 2))).relu()
    iou = (inside & true_inside).sum((1, 2)) / ((inside | true_inside).sum((1, 2)) + beyond_the_box).clamp(min=1)
    return {"mask": mask.sum() / count, "mask_iou": (expected_iou - iou).square().sum() / count}


def class_map_loss(logits: Tensor, labels: list[Labels]) -> Tensor:
    """Cross-entropy on every pixel of [B, classes, h, w], scaled by the share of them that objects cover."""
    truth = torch.zeros_like(logits, dtype=torch.float32)
    for planes, each in zip(truth, labels, strict=True):
        planes.index_add_(0, each.classes, each.masks)
    errors = functional.binary_cross_entropy_with_logits(logits.float(), truth.clamp(max=1), reduction="sum")
    return errors / (truth.sum() + 0.1 * truth[:, 0].numel())


def _in_turns(objects: Tensor, centreness: Tensor) -> Tensor:
    """An order of the cells that gives every object its most central one before any gets a second."""
    turn = ((objects[:, None] == objects) & (centreness[:, None] < centreness)).sum(1)
    return turn.argsort(stable=True)
