"""The two families, told apart by their configs."""

from typing import Annotated

from pydantic import Discriminator

from seamask_training.models.algaemask.config import AlgaeMaskConfig
from seamask_training.models.algaemask.model import AlgaeMask
from seamask_training.models.segmenter import Segmenter
from seamask_training.models.solov2.config import Solov2Config
from seamask_training.models.solov2.model import Solov2

Architecture = Annotated[Solov2Config | AlgaeMaskConfig, Discriminator("family")]


def build_model(architecture: Architecture, classes: int, pretrained: bool = False) -> Segmenter:
    """`pretrained` downloads the backbone's ImageNet weights, if it has any."""
    if isinstance(architecture, Solov2Config):
        return Solov2(architecture, classes, pretrained)
    return AlgaeMask(architecture, classes, pretrained)
