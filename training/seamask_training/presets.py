"""The named models, as data."""

from dataclasses import dataclass, replace
from typing import Any

from seamask.images import Size
from seamask_training.errors import RunError
from seamask_training.models.algaemask.config import AlgaeMaskConfig, Stage
from seamask_training.models.attention import ATTENTION
from seamask_training.models.families import Architecture
from seamask_training.models.solov2.config import Solov2Config
from seamask_training.recipe import Recipe
from seamask_training.scenes.composer import Augmentation


@dataclass(frozen=True)
class Preset:
    architecture: Architecture
    input_size: Size
    recipe: Recipe


MOBILE_BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
LITE_INPUT = (544, 960)  # a 1080p JPEG decodes to this width at half scale
LITE_RECIPE = Recipe(
    # Small scenes are cheap. The large ones teach it whole frames, which its attention depends on.
    batches=((10, (320, 512)), (10, (320, 512)), (6, (448, 640)), (10, (320, 512)), (4, LITE_INPUT)),
    epochs=30,
    optimizer="adamw",
    learning_rate=2e-3,
    backbone_rate=0.4,
    weight_decay=0.05,
    decay="cosine",
    max_gradient_norm=10.0,
    average_weights=True,
)

SOLOV2_LITE = Solov2Config(
    backbone=MOBILE_BACKBONE,
    frozen=(),
    head="pixel",
    width=64,
    kernel_width=16,
    scale_ranges=((1, 48), (40, 112), (96, 240), (200, 1024)),
    min_centre_radius=0.35,
    iou_scores=True,
    dice_weight=2.0,
    bce_weight=2.0,
    peak_window=3,
    nms_sigma=4.0,
    slots=64,
    slot_mask_size=(56, 80),
)
CAMERA_SCENES = Augmentation(
    scale=(0.85, 1.0),
    fill=0.6,
    zoom=1.0,
    stretch=(0.9, 2.1),
    mosaic=0.3,
    backgrounds=0.25,
    paste=0.22,
    waterfronts=0.4,
    drawn=0.3,
    blank=0.03,
    camera_effects=True,
)
CAMERA_RECIPE = replace(
    LITE_RECIPE,
    # The flat scenes show ships as long as a frame, at half the cost.
    batches=((10, (320, 512)), (6, (288, 960)), (6, (448, 640)), (10, (320, 512)), (4, LITE_INPUT)),
    augmentation=CAMERA_SCENES,
)

ALGAEMASK_LITE = AlgaeMaskConfig(
    backbone=MOBILE_BACKBONE,
    stages=(Stage("osa-v3", 48, 64, depth=3),),
    scaled_attention=True,
    width=64,
    sepc_width=16,
    separable=True,
    level_limits=(40, 96, 208),
    box_margin=0.12,
    min_box_cells=2.0,
    mask_width=32,
    mask_convs=3,
    roi_samples=1,
    class_maps=True,
    iou_width=16,
    iou_hidden=48,
    rois_per_image=12,
    loss_weights=(1.5, 1, 2, 1, 1),
    peak_window=3,
    candidates_per_slot=2,
    nms_iou=0.5,
    slots=64,
)
CROPPED_SCENES = Augmentation(
    scale=(0.85, 1.0),
    fill=0.8,
    zoom=1.2,
    stretch=(0.85, 1.4),
    mosaic=0.08,
    backgrounds=0.15,
    blank=0.03,
    camera_effects=True,
)


def _solov2_paper(backbone: str) -> Preset:
    return Preset(Solov2Config(backbone=backbone), (448, 768), Recipe())


def _algaemask_lite(**switches: Any) -> Preset:
    return Preset(replace(ALGAEMASK_LITE, **switches), LITE_INPUT, replace(LITE_RECIPE, augmentation=CROPPED_SCENES))


def _algaemask_paper(early: Any = "osa", last: Any = "osa-v3", size: Size = (512, 960), **switches: Any) -> Preset:
    """`early` is the block of the stages before the last."""
    blocks = zip(AlgaeMaskConfig().stages, (early, early, early, last), strict=True)
    architecture = AlgaeMaskConfig(stages=tuple(replace(stage, block=block) for stage, block in blocks), **switches)
    augmentation = Augmentation(scale=(1.0, 1.0), fill=0.5, occlusion=0.3, camera_effects=True)
    return Preset(architecture, size, Recipe(batches=((8, size),), steps=60_000, augmentation=augmentation))


PRESETS = {
    "solov2-gala-lite": Preset(SOLOV2_LITE, LITE_INPUT, CAMERA_RECIPE),
    "solov2-gala-r18": _solov2_paper("resnet18.a1_in1k"),
    "solov2-gala-r34": _solov2_paper("resnet34.a1_in1k"),
    "solov2-gala-paper": _solov2_paper("resnet50.a1_in1k"),
    "algaemask-lite": _algaemask_lite(),
    "algaemask-paper": _algaemask_paper(),
    "centermask": _algaemask_paper("osa-v2", "osa-v2", sepc_width=0, spatial_attention=True),
}
# AlgaeMask's ablations: each differs from a preset above in one switch.
ABLATIONS = {
    "algaemask-lite-no-sepc": _algaemask_lite(sepc_width=0),
    "algaemask-lite-no-attention": _algaemask_lite(stages=(replace(ALGAEMASK_LITE.stages[0], block="osa"),)),
    "algaemask-paper-no-sepc": _algaemask_paper(sepc_width=0),
    "algaemask-paper-no-attention": _algaemask_paper(last="osa"),
    "algaemask-paper-osa-v2": _algaemask_paper(early="osa-v2"),
    "algaemask-paper-256p": _algaemask_paper(size=(256, 480)),
    "algaemask-paper-1080p": _algaemask_paper(size=(1088, 1920)),
    "centermask-osa": _algaemask_paper("osa", "osa-v2", sepc_width=0, spatial_attention=True),
}


def get_preset(name: str, attention: str | None = None) -> Preset:
    known = PRESETS | ABLATIONS
    if name not in known:
        raise RunError(f"there is no preset {name!r}; choose from {', '.join(known)}")
    preset = known[name]
    if attention is None:
        return preset
    if not isinstance(preset.architecture, Solov2Config):
        raise RunError(f"--attention is a switch of the solov2-gala presets, not of {name}")
    if attention not in ATTENTION:
        raise RunError(f"there is no attention {attention!r}; choose from {', '.join(ATTENTION)}")
    return replace(preset, architecture=replace(preset.architecture, attention=attention))
