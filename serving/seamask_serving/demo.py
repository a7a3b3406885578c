"""One image through a real server, from start to stop."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from seamask import images
from seamask.client import Client
from seamask.contract import ALGAE_CLASSES, finds_algae
from seamask.errors import BadImageError, SeamaskError
from seamask.files import replacing
from seamask.instances import Instances
from seamask.terminal import out
from seamask_serving.launcher import serving
from seamask_serving.repository import STARTERS, Model, select
from seamask_serving.seascape import draw_seascape


def data_folder() -> Path:
    """Where the project's photos are kept. They are not part of it, so the folder may not exist."""
    return Path(os.environ.get("SEAMASK_DATA") or "../shared/data")


def run_demo(path: Path | None, names: Sequence[str], target: Path) -> None:
    """Draw the answers of the starters in `names`, or of all, on one picture."""
    models = select(STARTERS, names)
    if target.suffix.lower() not in Image.registered_extensions():
        raise SeamaskError(f"--out must end in a picture's suffix, such as .jpg or .png, and {target} does not")
    path = path or next(iter(images.find_images(data_folder() / "ships" / "val")), None)
    if path and target.resolve() == path.resolve():
        raise SeamaskError(f"the picture would overwrite {path}; choose another --out")
    out.print(
        f"Image: {path}" if path else "There is no image and no data folder, so the demo drew a scene of its own."
    )
    try:
        data = images.encode(path or draw_seascape())
        picture = images.load(data)
    except BadImageError as error:
        raise BadImageError(f"{path}: {error}") from error

    out.print("Starting Triton")
    with serving(models) as server, Client(server.url) as client:
        # Two models of ships see the same ones, so only the last of each kind is drawn.
        kinds = {finds_algae(model.info): _segment(client, model, data) for model in models}
    for found in kinds.values():
        picture = found.draw(picture)
    target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as partial:
        picture.save(partial, quality=92)
    out.print(f"\nSaved {target}")


def _segment(client: Client, model: Model, data: bytes) -> Instances:
    """Print the model's answer, and return what to draw of it."""
    started = time.perf_counter()
    found = client.segment(data, model.name)
    out.print(f"\n{model.describe()}\n  It found {len(found)} object(s) in {time.perf_counter() - started:.3f} s.")
    for name, score, box in zip(found.class_name, found.confidence, found.xyxy.astype(int).tolist(), strict=True):
        out.print(f"    {name} {score:.2f} at {box}")
    if not finds_algae(model.info):
        return found
    out.print(f"  Algae cover {found.algae_coverage():.1%} of the frame. Disturbances are not counted or drawn.")
    return found[[row for row, name in enumerate(found.class_name) if name in ALGAE_CLASSES]]
