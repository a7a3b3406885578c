"""What every model's graph takes and gives, whatever its family or runtime."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from seamask.contract import MIN_SCORE_THRESHOLD

Array = TypeVar("Array")

PIXELS = "pixels"  # uint8 [B, H, W, 3], RGB
MAX_BATCH = 8

# A mask is stored as uint8: MASK_ZERO + MASK_GAIN * logit, rounded down. So MASK_ZERO and above is inside.
MASK_ZERO = 128
MASK_GAIN = 8


class Slots(NamedTuple, Generic[Array]):
    """A fixed number K of candidates for each image, in no order. The field names are the graph's output names."""

    slot_scores: Array  # float32 [B, K], after NMS
    slot_classes: Array  # int32 [B, K]
    slot_regions: Array  # float32 [B, K, 4]: x0, y0, x1, y1 in the network's pixels
    slot_masks: Array  # uint8 [B, K, h, w], each stretched over its region
    overflow_score: Array  # float32 [B, 1]: the best candidate that got no slot


# What preprocess hands straight to postprocess.
GEOMETRY = "geometry"  # int32 [B, 4]: the height and width that the image fills in `pixels`, then those of the answer
THRESHOLD = "threshold"  # float32 [B, 1]; the INT8 graph takes it too, and draws no mask that is below it

THREADS = "intra_op_thread_count"  # the network step's parameter, as the native ONNX Runtime backend spells it


def lowest_thresholds(batch: int) -> NDArray[np.float32]:
    return np.full((batch, 1), MIN_SCORE_THRESHOLD, np.float32)
