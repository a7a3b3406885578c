"""From the head's maps to a fixed number of slots, with no shape that depends on the data."""

import torch
from torch import Tensor
from torch.nn import functional

from seamask_serving.graph import Slots
from seamask_training.models.cells import best_candidates
from seamask_training.models.layers import centres, sampling_grid
from seamask_training.models.segmenter import MASK_STRIDE, filled, mask_bytes, slots_in_use
from seamask_training.models.solov2.config import Solov2Config
from seamask_training.models.solov2.heads import Head, HeadMaps

NMS_STRIDE = 2 * MASK_STRIDE  # overlaps and extents are measured on masks pooled to this stride


def decode(head: Head, maps: HeadMaps, config: Solov2Config, threshold: Tensor | None) -> Slots[Tensor]:
    cell_scores = [level.float().sigmoid() for level in maps.class_logits]
    scores, cells, classes, overflow_score = best_candidates(cell_scores, config.slots, config.peak_window)
    count = slots_in_use(scores, threshold)
    scores, cells, classes = (each.narrow(1, 0, count) for each in (scores, cells, classes))
    kernels = head.cell_kernels(maps, cells)
    logits = head.mask_logits(kernels, maps.mask_feature.float())  # [B, K, H / 4, W / 4]
    if not config.iou_scores:
        inside = (logits > 0).float()
        scores = scores * (logits.sigmoid() * inside).sum((2, 3)) / inside.sum((2, 3)).clamp(min=1)

    coarse = (functional.max_pool2d(logits, NMS_STRIDE // MASK_STRIDE) > 0).float()
    regions = mask_regions(coarse)
    slots = Slots(
        matrix_nms(coarse.flatten(2), scores, classes, config.nms_sigma),
        classes.int(),
        regions,
        mask_bytes(crop(logits, regions, config.slot_mask_size)),
        overflow_score,
    )
    return slots if threshold is None else filled(slots, config.slots)


def matrix_nms(masks: Tensor, scores: Tensor, classes: Tensor, sigma: float) -> Tensor:
    """Gaussian Matrix NMS on binary masks [B, K, pixels], in any order. An empty mask scores zero."""
    shared = masks @ masks.transpose(1, 2)
    areas = masks.sum(2)
    iou = shared / (areas[:, :, None] + areas[:, None] - shared).clamp(min=1)

    slot = torch.arange(scores.shape[1], device=scores.device)
    row, column = scores[:, :, None], scores[:, None]
    outranks = (row > column) | ((row == column) & (slot[:, None] < slot))
    overlap = (iou * (outranks & (classes[:, :, None] == classes[:, None]))).square()  # [B, suppressor, suppressed]
    # A suppressor counts for less the more it is itself suppressed.
    decay = torch.exp(-sigma * (overlap - overlap.amax(1)[:, :, None]).amax(1))
    return scores * decay * areas.clamp(max=1)


def mask_regions(masks: Tensor) -> Tensor:
    """The boxes [B, K, 4], in pixels, of binary masks [B, K, h, w] at NMS_STRIDE, with a margin for interpolation."""

    def extent(occupied: Tensor) -> tuple[Tensor, Tensor]:
        size = occupied.shape[2] * NMS_STRIDE
        middles = centres(occupied.shape[2], NMS_STRIDE, occupied)
        last = (occupied * middles).amax(2)
        first = torch.minimum(size - (occupied * (size - middles)).amax(2), last)
        return (first - NMS_STRIDE).clamp(min=0), (last + NMS_STRIDE).clamp(max=size)

    (x0, x1), (y0, y1) = extent(masks.amax(2)), extent(masks.amax(3))
    return torch.stack([x0, y0, x1, y1], dim=2)


def crop(logits: Tensor, regions: Tensor, size: tuple[int, int]) -> Tensor:
    """Resample each map of [B, K, h, w] inside its region to `size`."""
    _, slots, height, width = logits.shape
    x0, y0, x1, y1 = regions.reshape(-1, 4, 1, 1).split(1, dim=1)
    across = (x0 + (x1 - x0) * centres(size[1], 1 / size[1], regions)) * (2 / (width * MASK_STRIDE)) - 1
    down = (y0 + (y1 - y0) * centres(size[0], 1 / size[0], regions)) * (2 / (height * MASK_STRIDE)) - 1
    grid = sampling_grid(across.reshape(-1, 1, size[1]), down.reshape(-1, size[0], 1))
    maps = logits.reshape(-1, 1, height, width)
    return functional.grid_sample(maps, grid, padding_mode="border", align_corners=False).reshape(-1, slots, *size)
