"""The shape of an AlgaeMask model. It is stored inside the weights."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Stage:
    block: Literal["osa", "osa-v2", "osa-v3"]  # plain; with eSE; with position and channel attention
    width: int  # of each 3 x 3 convolution
    outputs: int
    blocks: int = 1
    depth: int = 5  # 3 x 3 convolutions in a block


@dataclass(frozen=True)
class AlgaeMaskConfig:
    """The defaults are the paper's, with the widths of CenterMask's V-39."""

    family: Literal["algaemask"] = "algaemask"
    # With no backbone, the stages have strides 4, 8, 16 and 32. With one from timm, they follow its last stage.
    backbone: str | None = None
    stages: tuple[Stage, ...] = (
        Stage("osa", 128, 256),
        Stage("osa", 160, 512),
        Stage("osa", 192, 768, blocks=2),
        Stage("osa-v3", 224, 1024, blocks=2),
    )
    scaled_attention: bool = False  # make the attention logits independent of the image's size
    width: int = 256
    sepc_width: int = 256  # 0 leaves SEPC out; below `width` it is a residual bottleneck
    separable: bool = False  # light towers, one for each level, in place of FCOS's shared ones
    # A cell answers for a box whose farthest side is between its level's two limits. The last level has no upper one.
    level_limits: tuple[float, ...] = (64, 128, 256, 512)
    box_margin: float = 0.0  # grow each box by this share of its size,
    min_box_cells: float = 0.0  # and to this many cells, so that a thin streak holds the middle of one
    mask_width: int = 256
    mask_convs: int = 4
    roi_samples: int = 2  # across each RoIAlign bin
    spatial_attention: bool = False  # CenterMask's, in the mask head
    class_maps: bool = False  # add a dense map for each class, at stride 4, to the masks, which become 56 x 56
    iou_width: int = 256
    iou_hidden: int = 1024
    rois_per_image: int = 64  # in training
    loss_weights: tuple[float, float, float, float, float] = (0.5, 1, 1, 1, 0.5)  # class, centre, box, mask, MaskIoU
    peak_window: int = 1  # a cell is a candidate if it has the best score in a window this wide
    candidates_per_slot: int = 10
    nms_iou: float = 0.6
    slots: int = 100
