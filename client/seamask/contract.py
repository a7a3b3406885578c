"""The wire contract: the names, types and limits that a server and its clients agree on."""

import json
from collections.abc import Mapping
from typing import NamedTuple, TypedDict, cast

from seamask.errors import BadRequestError


class Tensor(NamedTuple):
    name: str
    datatype: str  # as Triton's protocol spells it
    dims: tuple[int, ...]  # without the batch dimension; -1 is the number of instances
    optional: bool = False


IMAGE = Tensor("image", "BYTES", (1,))
SCORE_THRESHOLD = Tensor("score_threshold", "FP32", (1,), optional=True)
OUTPUT_SIZE = Tensor("output_size", "INT32", (2,), optional=True)
INPUTS = (IMAGE, SCORE_THRESHOLD, OUTPUT_SIZE)

BOXES = Tensor("boxes", "FP32", (-1, 4))
SCORES = Tensor("scores", "FP32", (-1,))
CLASS_IDS = Tensor("class_ids", "INT32", (-1,))
CLASS_NAMES = Tensor("class_names", "BYTES", (-1,))
MASKS = Tensor("masks", "BYTES", (-1,))
IMAGE_SIZE = Tensor("image_size", "INT32", (2,))
TRUNCATED = Tensor("truncated", "BOOL", (1,))
OUTPUTS = (BOXES, SCORES, CLASS_IDS, CLASS_NAMES, MASKS, IMAGE_SIZE, TRUNCATED)

PREPROCESS, BACKBONE_HEADS, POSTPROCESS = STEP_SUFFIXES = ("_preprocess", "_backbone_heads", "_postprocess")

ALGAE_CLASSES = ("ulva_prolifera", "sargassum")  # the third class of `algae`, disturbance, is not algae

IMAGE_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF")
MIN_SCORE_THRESHOLD = 0.05
MAX_IMAGE_BYTES = 512 * 2**20
MAX_IMAGE_PIXELS = 160_000_000
MAX_IMAGE_SIDE = 65_535
SIZE_LIMITS = f"the limits are 1 to {MAX_IMAGE_SIDE:,} a side and {MAX_IMAGE_PIXELS:,} pixels"

BAD_IMAGE = "bad image: "  # starts the message of an INVALID_ARGUMENT that is about the image
DEFAULT_URL = "localhost:8001"


class ModelInfo(TypedDict):
    """An ensemble's `parameters`."""

    classes: list[str]  # by class id
    score_threshold: float  # the default
    weights_sha256: str
    trained_on: str
    preset: str
    input_size: list[int]  # height and width
    slots: int  # the most objects in one answer
    format_version: int


def finds_algae(info: ModelInfo) -> bool:
    return any(name in ALGAE_CLASSES for name in info["classes"])


_TEXT_FIELDS = {name for name, kind in ModelInfo.__annotations__.items() if kind is str}


def to_parameters(info: ModelInfo) -> dict[str, str]:
    """Triton's parameters are strings: text goes as it is, and the rest as JSON."""
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in info.items()}


def from_parameters(parameters: Mapping[str, str]) -> ModelInfo:
    """Raises KeyError if they are not a seamask ensemble's."""
    fields = {name: parameters[name] for name in ModelInfo.__annotations__}
    return cast(ModelInfo, {name: text if name in _TEXT_FIELDS else json.loads(text) for name, text in fields.items()})


def size_is_allowed(height: int, width: int) -> bool:
    return 0 < min(height, width) <= max(height, width) <= MAX_IMAGE_SIDE and height * width <= MAX_IMAGE_PIXELS


def check_output_size(height: int, width: int) -> None:
    if not size_is_allowed(height, width):
        raise BadRequestError(f"output_size is {height, width}; {SIZE_LIMITS}")


def check_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise BadRequestError(f"the score threshold must be from 0 to 1, not {threshold:g}")
