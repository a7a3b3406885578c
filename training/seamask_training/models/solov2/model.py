"""The whole network."""

import torch
from torch import Tensor

from seamask_serving.graph import Slots
from seamask_training.models.backbone import Backbone
from seamask_training.models.segmenter import Labels, Segmenter
from seamask_training.models.solov2.config import Solov2Config
from seamask_training.models.solov2.decode import decode
from seamask_training.models.solov2.heads import GridHead, Head, PixelHead
from seamask_training.models.solov2.loss import losses


class Solov2(Segmenter):
    """The height and width of its input must be multiples of 32."""

    def __init__(self, config: Solov2Config, classes: int, pretrained: bool = False) -> None:
        super().__init__()
        self.config = config
        self.backbone = Backbone(config.backbone, pretrained, config.frozen, wide_stem=config.head == "pixel")
        self.head: Head = (GridHead if config.head == "grid" else PixelHead)(self.backbone.channels, classes, config)

    def forward(self, pixels: Tensor, threshold: Tensor | None = None) -> Slots[Tensor]:
        maps = self.head(self.backbone(pixels))
        with torch.autocast(pixels.device.type, enabled=False):
            return decode(self.head, maps, self.config, threshold)

    def losses(self, pixels: Tensor, labels: list[Labels]) -> dict[str, Tensor]:
        maps = self.head(self.backbone(pixels))
        with torch.autocast(pixels.device.type, enabled=False):
            return losses(self.head, maps, labels, self.config)
