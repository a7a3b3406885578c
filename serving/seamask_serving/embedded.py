"""NVIDIA's `tritonserver`, out of the nvidia-pytriton wheel."""

import os
import shutil
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

from seamask.extras import MissingExtraError
from seamask_serving.errors import LaunchError


class EmbeddedTriton:
    def __init__(self) -> None:
        spec = find_spec("pytriton")
        if not spec or not spec.origin:
            raise MissingExtraError("Triton (x86-64 Linux only)", "serve")
        package = Path(spec.origin).parent
        self.root, self.libraries = package / "tritonserver", package.parent / "nvidia_pytriton.libs"
        self.binary = self.root / "bin" / "tritonserver"
        self.stub = self.root / "python_backend_stubs" / sysconfig.get_python_version() / "triton_python_backend_stub"
        if not self.stub.exists():
            raise LaunchError(f"the embedded Triton has no stub for Python {sysconfig.get_python_version()}")

    def stage_python_backend(self, backends: Path) -> None:
        """Copies, because Triton refuses a library that links out of its backend's folder."""
        shutil.copytree(self.root / "backends" / "python", backends / "python")
        shutil.copy(self.stub, backends / "python")

    def environment(self) -> dict[str, str]:
        """The stub finds its packages through the first `python3` on PATH, and libpython through LD_LIBRARY_PATH."""

        def first(variable: str, *folders: Path | str) -> str:
            return os.pathsep.join(str(folder) for folder in (*folders, os.environ.get(variable)) if folder)

        return {
            **os.environ,
            "PATH": first("PATH", Path(sys.executable).parent),
            "LD_LIBRARY_PATH": first("LD_LIBRARY_PATH", sysconfig.get_config_var("LIBDIR"), self.libraries),
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
            "PYTHONDONTWRITEBYTECODE": "1",  # or it would write into the repository
        }
