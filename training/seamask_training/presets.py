"""The named models, as data."""

from dataclasses import dataclass, replace

from seamask_serving.frames import Size
from seamask_training.data.composer import Augmentation
from seamask_training.errors import RunError
from seamask_training.models.attention import ATTENTION
from seamask_training.models.solov2.config import Solov2Config
from seamask_training.recipe import Recipe


@dataclass(frozen=True)
class Preset:
    architecture: Solov2Config
    input_size: Size
    recipe: Recipe


def _solov2_paper(backbone: str) -> Preset:
    return Preset(Solov2Config(backbone=backbone), (448, 768), Recipe())


PRESETS = {
    "solov2-gala-lite": Preset(
        Solov2Config(
            backbone="mobilenetv4_conv_small.e2400_r224_in1k",
            frozen=("conv_stem", "bn1"),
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
        ),
        (544, 960),
        Recipe(
            # Small scenes are cheap. The large ones teach it whole frames, whose means GALA depends on.
            batches=((10, (320, 512)), (10, (320, 512)), (6, (448, 640)), (10, (320, 512)), (4, (544, 960))),
            epochs=80,
            optimizer="adamw",
            learning_rate=2e-3,
            backbone_rate=0.4,
            weight_decay=0.05,
            decay="cosine",
            max_gradient_norm=10.0,
            average_weights=True,
            augmentation=Augmentation(
                scale=(0.85, 1.0), fill=0.75, stretch=(0.9, 2.1), mosaic=0.3, backgrounds=0.33, paste=0.33,
                camera_effects=True,
            ),
        ),
    ),
    "solov2-gala-r18": _solov2_paper("resnet18.a1_in1k"),
    "solov2-gala-r34": _solov2_paper("resnet34.a1_in1k"),
    "solov2-gala-paper": _solov2_paper("resnet50.a1_in1k"),
}  # fmt: skip


def get_preset(name: str, attention: str | None = None) -> Preset:
    if name not in PRESETS:
        raise RunError(f"there is no preset {name!r}; choose from {', '.join(PRESETS)}")
    preset = PRESETS[name]
    if attention is None:
        return preset
    if attention not in ATTENTION:
        raise RunError(f"there is no attention {attention!r}; choose from {', '.join(ATTENTION)}")
    return replace(preset, architecture=replace(preset.architecture, attention=attention))
