"""The two places that `tritonserver` comes from: NVIDIA's container, and the nvidia-pytriton wheel."""

import os
import shutil
import sys
import sysconfig
import venv
from importlib.util import find_spec
from pathlib import Path

from seamask.extras import MissingExtraError
from seamask_serving.errors import LaunchError

ALLOCATOR = {
    # Reuse the memory of frames. By default glibc gives it back each time, and the next faults it in again.
    "MALLOC_MMAP_THRESHOLD_": str(16 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # transparent huge pages, where the kernel gives them only on request
}


def container_root() -> Path:
    return Path(os.environ.get("SEAMASK_TRITON") or "/opt/tritonserver")


def has_native_backend(name: str) -> bool:
    return (container_root() / "backends" / name / f"libtriton_{name}.so").is_file()


def find_triton() -> "Triton":
    return Triton(container_root()) if has_native_backend("python") else EmbeddedTriton()


class Triton:
    """A whole installation, with native backends."""

    def __init__(self, root: Path) -> None:
        self.root, self.binary = root, root / "bin" / "tritonserver"

    def stage_backends(self, target: Path) -> None:
        target.mkdir(parents=True)
        for backend in (self.root / "backends").iterdir():
            (target / backend.name).symlink_to(backend.resolve())

    def environment(self, scratch: Path) -> dict[str, str]:
        return {
            **ALLOCATOR,
            **os.environ,
            "PATH": _search_first("PATH", _python_folder(scratch)),
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
            "PYTHONDONTWRITEBYTECODE": "1",  # or it would write into the repository
        }


class EmbeddedTriton(Triton):
    """The wheel's, which has the Python backend alone."""

    def __init__(self) -> None:
        spec = find_spec("pytriton")
        if not spec or not spec.origin:
            raise MissingExtraError("Triton (x86-64 Linux only)", "serve")
        package = Path(spec.origin).parent
        super().__init__(package / "tritonserver")
        self.libraries = package.parent / "nvidia_pytriton.libs"
        self.stub = self.root / "python_backend_stubs" / sysconfig.get_python_version() / "triton_python_backend_stub"
        if not self.stub.exists():
            raise LaunchError(f"the embedded Triton has no stub for Python {sysconfig.get_python_version()}")

    def stage_backends(self, target: Path) -> None:
        """Copies, because Triton refuses a library that links out of its backend's folder."""
        shutil.copytree(self.root / "backends" / "python", target / "python")
        shutil.copy(self.stub, target / "python")

    def environment(self, scratch: Path) -> dict[str, str]:
        libraries = _search_first("LD_LIBRARY_PATH", sysconfig.get_config_var("LIBDIR"), self.libraries)
        return super().environment(scratch) | {"LD_LIBRARY_PATH": libraries}


def _python_folder(scratch: Path) -> Path:
    """The Python backend finds its packages through the first `python3` on PATH, and reads `.pth` files as ASCII.

    So for paths with other letters it gets an empty environment, whose one `.pth` file spells them as bytes.
    """
    if "".join(sys.path).isascii():
        return Path(sys.executable).parent
    venv.create(scratch / "python", symlinks=True)
    (packages,) = scratch.glob("python/lib/*/site-packages")
    paths = [os.fsencode(path) for path in sys.path if path]
    (packages / "ours.pth").write_text(f"import os, sys; sys.path += map(os.fsdecode, {paths})")
    return scratch / "python" / "bin"


def _search_first(variable: str, *folders: Path | str) -> str:
    return os.pathsep.join(str(folder) for folder in (*folders, os.environ.get(variable)) if folder)
