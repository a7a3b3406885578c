"""Plans on disk. Each has a side file that says what it came from, and is used only where all of that still holds."""

import fcntl
import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from seamask.files import replacing
from seamask_serving.repository import PLAN_FILE, PLAN_SIDE_FILE

RECIPE = 1  # raise it with any change to the FP16 graph or the builder's settings, and old plans are built again


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Origin:
    tensorrt: str
    gpu: str
    weights_sha256: str
    graph_sha256: str
    recipe: int = RECIPE

    def side_file(self, plan: bytes) -> dict[str, object]:
        return asdict(self) | {"plan_sha256": sha256(plan)}


def read(folder: Path, origin: Origin) -> bytes | None:
    """The plan in `folder`, unless it is missing, stale or damaged."""
    with suppress(OSError, ValueError):
        plan = (folder / PLAN_FILE).read_bytes()
        if json.loads((folder / PLAN_SIDE_FILE).read_bytes()) == origin.side_file(plan):
            return plan
    return None


def write(folder: Path, origin: Origin, plan: bytes) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in ((PLAN_FILE, plan), (PLAN_SIDE_FILE, json.dumps(origin.side_file(plan), indent=2).encode())):
        with replacing(folder / name) as partial:
            partial.write_bytes(content)


def get(cache: Path, origin: Origin, build: Callable[[Path], bytes]) -> bytes:
    """The cached plan, or one from `build`, which is given its timing cache.

    Replicas with the same GPU and TensorRT take turns to build, so the second finds the plan of the first.
    """
    shelf = cache / f"tensorrt-{origin.tensorrt}-{sha256(origin.gpu.encode())[:12]}"
    folder = shelf / sha256(repr(origin).encode())[:24]
    if plan := read(folder, origin):
        return plan
    shelf.mkdir(parents=True, exist_ok=True)
    with (shelf / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (plan := read(folder, origin)):
            plan = build(shelf / "timing.cache")
            write(folder, origin, plan)
    return plan
