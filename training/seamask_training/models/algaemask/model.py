"""The whole network."""

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from seamask_serving.graph import Slots
from seamask_training.models.algaemask import fcos, loss
from seamask_training.models.algaemask.config import AlgaeMaskConfig
from seamask_training.models.algaemask.mask_head import ClassMaps, MaskHead, Rois
from seamask_training.models.algaemask.neck import Neck
from seamask_training.models.algaemask.osa import MobileOsaBackbone, OsaBackbone
from seamask_training.models.segmenter import Labels, Segmenter, filled, mask_bytes, slots_in_use

FULL_SUPPORT = 1 / 3  # the class maps only veto, because they are less sure of real photos than of drawn ones


class AlgaeMask(Segmenter):
    """The height and width of its input must be multiples of 32."""

    def __init__(self, config: AlgaeMaskConfig, classes: int, pretrained: bool = False) -> None:
        super().__init__()
        self.config = config
        self.backbone = (
            MobileOsaBackbone(config.backbone, config, pretrained) if config.backbone else OsaBackbone(config)
        )
        detail_channels, *channels = self.backbone.channels
        self.neck = Neck(channels, config)
        towers = fcos.SeparableTowers if config.separable else fcos.SharedTowers
        self.towers = towers(config.width, classes, len(config.level_limits) + 1)
        self.class_maps = ClassMaps(detail_channels, config.width, classes) if config.class_maps else None
        self.mask_head = MaskHead(classes, config)

    def forward(self, pixels: Tensor, threshold: Tensor | None = None) -> Slots[Tensor]:
        levels, class_maps = self._features(pixels)
        maps = self.towers(levels)
        with torch.autocast(pixels.device.type, enabled=False):
            found = fcos.detect(maps, (pixels.shape[1], pixels.shape[2]), self.config)
        count = slots_in_use(found.scores, threshold)
        scores, classes, boxes = (each.narrow(1, 0, count) for each in found[:3])
        rois = self.mask_head.pool(levels, class_maps, boxes, classes)
        logits, expected_iou = self.mask_head(rois)
        quality = expected_iou.clamp(0, 1)
        if rois.detail is not None:  # the mask head trains on true objects alone; the class maps also know what is none
            inside = (logits > 0).float()
            support = (rois.detail.sigmoid() * inside).sum((1, 2)) / inside.sum((1, 2)).clamp(min=1)
            quality = quality * (support / FULL_SUPPORT).clamp(max=1)
        masks = mask_bytes(logits.reshape(*scores.shape, *logits.shape[1:]))
        slots = Slots(scores * quality.reshape(scores.shape), classes.int(), boxes, masks, found.overflow_score)
        return slots if threshold is None else filled(slots, self.config.slots)

    def losses(self, pixels: Tensor, labels: list[Labels]) -> dict[str, Tensor]:
        levels, class_maps = self._features(pixels)
        maps = self.towers(levels)
        with torch.autocast(pixels.device.type, enabled=False):
            terms, proposals = loss.box_losses(maps, labels, (pixels.shape[1], pixels.shape[2]), self.config)
        logits, expected_iou = self.mask_head(self._pool(levels, class_maps, proposals, labels))
        terms |= loss.mask_losses(logits, expected_iou, proposals, labels, with_dice=class_maps is not None)
        terms = {
            name: weight * term for (name, term), weight in zip(terms.items(), self.config.loss_weights, strict=True)
        }
        if class_maps is not None:
            terms["class_maps"] = loss.class_map_loss(class_maps, labels)
        return terms

    def _features(self, pixels: Tensor) -> tuple[list[Tensor], Tensor | None]:
        detail, *features = self.backbone(pixels)
        levels = self.neck(features)
        return levels, self.class_maps(detail, levels[0]) if self.class_maps else None

    def _pool(
        self, levels: list[Tensor], class_maps: Tensor | None, proposals: list[loss.Proposals], labels: list[Labels]
    ) -> Rois:
        """Pad every image to the same number of boxes, at least one, pool, and drop the padding."""

        def padded(rows: list[Tensor]) -> Tensor:
            return pad_sequence([*rows, rows[0].new_zeros(1, *rows[0].shape[1:])], batch_first=True)[:-1]

        classes = [each.classes[proposed.objects] for proposed, each in zip(proposals, labels, strict=True)]
        rois = self.mask_head.pool(levels, class_maps, padded([each.boxes for each in proposals]), padded(classes))
        real = padded([torch.ones_like(each, dtype=torch.bool) for each in classes]).flatten()
        return Rois(rois.features[real], rois.classes[real], None if rois.detail is None else rois.detail[real])
