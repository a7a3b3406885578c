"""Many files through a server, into drawn pictures and one COCO file."""

import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from seamask import images
from seamask.calls import IN_FLIGHT
from seamask.client import Client
from seamask.coco import write_coco
from seamask.contract import finds_algae
from seamask.errors import BadRequestError, RequestTimeoutError, SeamaskError
from seamask.instances import Instances
from seamask.terminal import err, out, progress

RESULTS_FILE = "results.coco.json"
DRAWN_SUFFIX = ".outlined.jpg"


class Answer(NamedTuple):
    found: Instances
    image: dict[str, Any]  # its row in the COCO file, but for the id


def segment_files(
    client: Client,
    model: str,
    sources: Sequence[Path],
    folder: Path,
    threshold: float | None,
    water: ArrayLike | None,
    draw: bool,
) -> int:
    """Returns how many files failed. If the server is lost, what was answered until then is still saved."""
    info = client.info(model)
    classes = info["classes"]
    names = _relative_names(sources)
    stems = Counter(name.with_suffix("") for name in names.values())
    folder.mkdir(parents=True, exist_ok=True)

    def segment(path: Path) -> Answer:
        data, stem = images.encode(path), names[path].with_suffix("")
        found = client.segment(data, model, threshold=threshold)
        if draw:
            target = folder / f"{stem if stems[stem] == 1 else names[path]}{DRAWN_SUFFIX}"
            target.parent.mkdir(parents=True, exist_ok=True)
            found.draw(data).save(target, quality=90)
        height, width = found.image_size
        image = {"file_name": names[path].as_posix(), "height": height, "width": width, "truncated": found.truncated}
        image["coverage"] = dict.fromkeys(classes, 0.0) | found.coverage(water)
        if finds_algae(info):
            image["algae_coverage"] = found.algae_coverage(water)
        return Answer(found, image)

    answers: list[Answer] = []
    pool = ThreadPoolExecutor(IN_FLIGHT)
    try:
        jobs = {path: pool.submit(segment, path) for path in names}
        for path, job in progress(jobs.items(), "Segmenting", len(jobs)):
            try:
                answers.append(job.result())
            except (BadRequestError, RequestTimeoutError, OSError) as error:
                err.print(f"{path}: {error}", style="red")
            else:
                out.print(_describe(answers[-1], "frame" if water is None else "water"))
    finally:
        pool.shutdown(cancel_futures=True)
        if answers:
            photos = [{"id": id_, **answer.image} for id_, answer in enumerate(answers, start=1)]
            rows = [row for id_, answer in enumerate(answers, start=1) for row in answer.found.to_coco(id_)]
            write_coco(folder / RESULTS_FILE, "Model-labelled by seamask", photos, rows, classes)
            out.print(
                f"Found {len(rows)} object(s) in {len(answers)} of {len(names)} image(s). Results are in {folder}"
            )
    return len(names) - len(answers)


def _describe(answer: Answer, area: str) -> str:
    found, image = answer
    line = f"{image['file_name']}: {len(found)} object(s)"
    if found.truncated:
        line += " and maybe more, as the model's slots ran out"
    if "algae_coverage" in image:
        line += f"; algae cover {image['algae_coverage']:.1%} of the {area}"
    shares = ", ".join(f"{name} {share:.1%}" for name, share in image["coverage"].items() if share)
    return f"{line} ({shares})" if shares else line


def _relative_names(sources: Sequence[Path]) -> dict[Path, Path]:
    """Each image once, with its name under the folder that all the sources share."""
    paths = [
        path
        for source in sources
        for path in images.photos_at(source)
        if path == source or not path.name.endswith(DRAWN_SUFFIX)
    ]
    if not paths:
        raise SeamaskError(f"there is no image in {', '.join(map(str, sources))}")
    root = os.path.commonpath([os.path.abspath(source if source.is_dir() else source.parent) for source in sources])  # noqa: PTH100
    return {path: name for name, path in {Path(os.path.relpath(path, root)): path for path in paths}.items()}
