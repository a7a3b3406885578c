"""Many files through a server, into drawn pictures and one COCO file."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pycocotools import mask as coco_mask
from rich.progress import track

from seamask import images
from seamask.client import Client
from seamask.errors import BadImageError, RequestTimeoutError, SeamaskError
from seamask.files import replacing
from seamask.instances import Instances
from seamask.terminal import err, out

RESULTS_FILE = "results.coco.json"
DRAWN_SUFFIX = ".outlined.jpg"
IN_FLIGHT = 7


def segment_files(
    client: Client, model: str, sources: Sequence[Path], folder: Path, threshold: float | None, draw: bool
) -> int:
    """Returns how many files failed. If the server is lost, what was answered until then is still saved."""
    classes = client.info(model)["classes"]
    names = _relative_names(sources)
    stems = Counter(name.with_suffix("") for name in names.values())
    folder.mkdir(parents=True, exist_ok=True)

    def segment(path: Path) -> Instances:
        data = images.encode(path)
        found = client.segment(data, model, threshold=threshold)
        if draw:
            stem = names[path].with_suffix("")
            target = folder / f"{stem if stems[stem] == 1 else names[path]}{DRAWN_SUFFIX}"
            target.parent.mkdir(parents=True, exist_ok=True)
            found.draw(data).save(target, quality=90)
        return found

    answers: dict[Path, Instances] = {}
    pool = ThreadPoolExecutor(IN_FLIGHT)
    try:
        jobs = {path: pool.submit(segment, path) for path in names}
        for path, job in track(jobs.items(), "Segmenting", console=err, transient=True, disable=not err.is_terminal):
            try:
                answers[names[path]] = job.result()
            except (BadImageError, RequestTimeoutError, OSError) as error:
                err.print(f"{path}: {error}", style="red")
    finally:
        pool.shutdown(cancel_futures=True)
        if answers:
            _save_coco(folder / RESULTS_FILE, answers, classes)
            objects = sum(map(len, answers.values()))
            out.print(f"Found {objects} object(s) in {len(answers)} of {len(names)} image(s). Results are in {folder}")
    if crowded := sum(found.truncated for found in answers.values()):
        err.print(f"{crowded} image(s) may hold more objects than the model has slots; see `truncated` in the results.")
    return len(names) - len(answers)


def _relative_names(sources: Sequence[Path]) -> dict[Path, Path]:
    """Each image once, with its name under the folder that all the sources share."""
    paths: list[Path] = []
    for source in sources:
        found = images.find_images(source) if source.is_dir() else None
        paths += [source] if found is None else [path for path in found if not path.name.endswith(DRAWN_SUFFIX)]
    if not paths:
        raise SeamaskError(f"there is no image in {', '.join(map(str, sources))}")
    root = os.path.commonpath([os.path.abspath(source if source.is_dir() else source.parent) for source in sources])  # noqa: PTH100
    return {path: name for name, path in {Path(os.path.relpath(path, root)): path for path in paths}.items()}


def _save_coco(path: Path, answers: dict[Path, Instances], classes: Sequence[str]) -> None:
    photos, rows = [], []
    for image_id, (name, found) in enumerate(answers.items(), start=1):
        height, width = found.image_size
        photo = {"id": image_id, "file_name": name.as_posix(), "height": height, "width": width}
        photos.append(photo | {"truncated": found.truncated})
        rows += found.to_coco(image_id)
    coco = {
        "info": {"description": "Model-labelled by seamask"},
        "images": photos,
        "annotations": [
            {"id": id_, **row, "area": int(coco_mask.area(row["segmentation"])), "iscrowd": 0}
            for id_, row in enumerate(rows, start=1)
        ],
        "categories": [{"id": id_, "name": name} for id_, name in enumerate(classes, start=1)],
    }
    with replacing(path) as partial:
        partial.write_text(json.dumps(coco))
