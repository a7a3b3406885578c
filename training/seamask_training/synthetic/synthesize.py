"""A dataset of synthetic scenes."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from seamask.coco import write_coco
from seamask.terminal import out, progress
from seamask_serving.machine import usable_cores
from seamask_training.data import dataset
from seamask_training.data.dataset import Outline
from seamask_training.data.draft import new_dataset
from seamask_training.synthetic.canvas import CLASSES
from seamask_training.synthetic.scenery import SIZE, Scenery
from seamask_training.synthetic.scenes import draw_scene

DESCRIPTION = (
    "synthetic scenes, with no real algae; to fine-tune on a site's own labels, run "
    "`seamask train algaemask-lite DATASET --from algae --out RUN`"
)
VALIDATION_SHARE = 0.25  # of the backgrounds: enough that it has every kind of scenery


def synthesize(target: Path, ships: Path, backgrounds: Path, counts: dict[str, int], seed: int) -> None:
    """`counts` gives the scenes in `train` and `val`, which share no photo. The folder appears once it is whole."""
    ship_splits = dataset.read_for_training(ships)
    background_splits = dataset.hold_out(dataset.read_unlabelled(backgrounds), VALIDATION_SHARE)
    with new_dataset(target) as draft:
        for index, split in enumerate(("train", "val")):
            if counts[split]:
                scenery = Scenery(ship_splits[index].photos, background_splits[index])
                _write_split(draft.folder / split, scenery, counts[split], (seed, index))
    out.print(f"Wrote {counts['train']} training and {counts['val']} validation scenes to {target}")


def _write_split(folder: Path, scenery: Scenery, count: int, seed: tuple[int, int]) -> None:
    folder.mkdir(parents=True)
    names = [f"{index:06}.jpg" for index in range(count)]

    def write_scene(index: int) -> list[Outline]:
        rng = np.random.default_rng([*seed, index])
        pixels, outlines = draw_scene(scenery, rng)
        Image.fromarray(pixels).save(folder / names[index], quality=int(rng.integers(55, 96)))
        return outlines

    with ThreadPoolExecutor(usable_cores()) as pool:
        scenes = list(progress(pool.map(write_scene, range(count)), f"Drawing {folder.name}", count))
    photos = [{"id": id_, "file_name": name, "height": SIZE[0], "width": SIZE[1]} for id_, name in enumerate(names)]
    rows = [
        {"image_id": id_, "category_id": CLASSES.index(outline.class_name) + 1, "segmentation": outline.mask}
        for id_, outlines in enumerate(scenes)
        for outline in outlines
    ]
    write_coco(folder.with_suffix(".json"), DESCRIPTION, photos, rows, CLASSES)
