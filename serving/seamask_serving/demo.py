"""One image through a real server, from start to stop."""

import os
import time
from pathlib import Path

from PIL import Image

from seamask import images
from seamask.client import Client
from seamask.errors import BadImageError, SeamaskError
from seamask.terminal import out
from seamask_serving.launcher import serving
from seamask_serving.repository import STARTERS, select
from seamask_serving.seascape import draw_seascape

MODEL = "ships"


def data_folder() -> Path:
    """Where the project's photos are kept. They are not part of it, so the folder may not exist."""
    return Path(os.environ.get("SEAMASK_DATA") or "../shared/data")


def run_demo(path: Path | None, target: Path) -> None:
    if target.suffix.lower() not in Image.registered_extensions():
        raise SeamaskError(f"--out must end in a picture's suffix, such as .jpg or .png, and {target} does not")
    path = path or next(iter(images.find_images(data_folder() / "ships" / "val")), None)
    if path and target.resolve() == path.resolve():
        raise SeamaskError(f"the picture would overwrite {path}; choose another --out")
    out.print(
        f"Image: {path}" if path else "No image given and no data folder found, so the demo drew a scene of its own."
    )
    try:
        data = images.encode(path or draw_seascape())
        picture = images.load(data)
    except BadImageError as error:
        raise BadImageError(f"{path}: {error}") from error

    (model,) = select(STARTERS, [MODEL])
    out.print(f"Starting Triton with {model.describe()}")
    with serving([model]) as server, Client(server.url) as client:
        started = time.perf_counter()
        found = client.segment(data, MODEL)
        out.print(f"The server found {len(found)} object(s) in {(time.perf_counter() - started) * 1000:.0f} ms.")
    for name, score, box in zip(found.class_name, found.confidence, found.xyxy.astype(int).tolist(), strict=True):
        out.print(f"  {name} {score:.2f} at {box}")
    target.parent.mkdir(parents=True, exist_ok=True)
    found.draw(picture).save(target, quality=92)
    out.print(f"Saved {target}")
