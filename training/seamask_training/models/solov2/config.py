"""The shape of a SOLOv2 model. It is stored inside the weights."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Solov2Config:
    """The defaults are the paper's."""

    family: Literal["solov2"] = "solov2"
    backbone: str = "resnet50.a1_in1k"
    frozen: tuple[str, ...] = ("conv1", "bn1", "layer1")
    head: Literal["grid", "pixel"] = "grid"
    attention: str = "gala"
    width: int = 256
    kernel_width: int = 128
    # For each level, the square roots of the box areas that it answers for, in pixels.
    scale_ranges: tuple[tuple[float, float], ...] = ((1, 56), (28, 112), (56, 224), (112, 448), (224, 896))
    centre_region: float = 0.2  # of the box's width and height
    min_centre_radius: float = 0.0  # in cells
    iou_scores: bool = False  # train each score towards its mask's IoU, where the paper has 1
    dice_weight: float = 3.0
    bce_weight: float = 0.0
    peak_window: int = 2  # a cell is a candidate if it has the best score in a window this wide
    nms_sigma: float = 2.0
    slots: int = 100
    slot_mask_size: tuple[int, int] = (112, 112)  # height, width
