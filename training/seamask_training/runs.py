"""The files in a run's folder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from seamask.contract import BACKBONE_HEADS
from seamask.files import replacing
from seamask.images import Size
from seamask_serving.repository import MODEL_VERSION, STARTERS, WEIGHTS_FILE
from seamask_training.data.dataset import Photo

CHECKPOINT_FILE = "checkpoint.pt"
SAMPLES_FOLDER = "samples"  # training photos, on which export calibrates and checks its graphs
SAMPLE_PHOTOS, SAMPLE_BACKGROUNDS = 64, 32


def weights_path(run: Path) -> Path:
    """`run` is a run's folder, or a weights file itself."""
    return run / WEIGHTS_FILE if run.is_dir() else run


def find_weights(name: str) -> Path:
    """The weights of the run or file `name`, or else of the starter of that name."""
    own, starter = weights_path(Path(name)), STARTERS / f"{name}{BACKBONE_HEADS}" / MODEL_VERSION / WEIGHTS_FILE
    return starter if starter.is_file() and not own.is_file() else own


def save_samples(folder: Path, photos: Sequence[Photo], backgrounds: Sequence[Photo], input_size: Size) -> None:
    """Copies at the network's size, so that a run can be exported away from its dataset."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    chosen = [
        group[index]
        for group, count in ((photos, SAMPLE_PHOTOS), (backgrounds, SAMPLE_BACKGROUNDS))
        for index in rng.permutation(len(group))[:count]
    ]
    for index, photo in enumerate(chosen):
        pixels, (height, width), _ = photo.frame(input_size)
        with replacing(folder / f"sample-{index:03}.jpg") as partial:
            Image.fromarray(pixels[:height, :width]).save(partial, quality=95)
