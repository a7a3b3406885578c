"""The wire contract: the names, types and limits that a server and its clients agree on."""

from typing import NamedTuple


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

IMAGE_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF")
MIN_SCORE_THRESHOLD = 0.05
MAX_IMAGE_BYTES = 512 * 2**20
MAX_IMAGE_PIXELS = 160_000_000
MAX_IMAGE_SIDE = 65_535

BAD_IMAGE = "bad image: "  # starts the message of an INVALID_ARGUMENT that is about the image
DEFAULT_URL = "localhost:8001"
