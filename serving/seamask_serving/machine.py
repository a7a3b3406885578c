"""The cores and the GPU that a server can use."""

import ctypes
import math
import os
import platform
import re
import subprocess
import sys
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

COMPUTE_CAPABILITY_MAJOR, COMPUTE_CAPABILITY_MINOR = 75, 76  # CUdevice_attribute
CPU_INFO = Path("/proc/cpuinfo")


def usable_cores() -> int:
    """The cores that this process may run on, or its container's CPU quota if that is less."""
    cores = len(os.sched_getaffinity(0))
    with suppress(OSError, ValueError):  # no such file, or a quota of "max"
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def describe_machine() -> str:
    name = re.search(r"model name\s*: (.*)", CPU_INFO.read_text())
    cpu = f"{name[1] if name else platform.machine()} {'with' if has_vnni() else 'without'} VNNI"
    return f"{usable_cores()} core(s) of {cpu}, and {find_gpu() or 'no GPU'}"


def has_vnni() -> bool:
    """The instructions that sum INT8 products in 32 bits. Virtual machines of one name differ in this."""
    return not {"avx512_vnni", "avx_vnni"}.isdisjoint(CPU_INFO.read_text().split())


@cache
def find_gpu() -> str | None:
    """The first GPU that CUDA shows. This asks the driver itself, so it needs no package and makes no context."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    device, major, minor, name = ctypes.c_int(), ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(256)
    failed = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDeviceGetName(name, len(name), device)
        or driver.cuDeviceGetAttribute(ctypes.byref(major), COMPUTE_CAPABILITY_MAJOR, device)
        or driver.cuDeviceGetAttribute(ctypes.byref(minor), COMPUTE_CAPABILITY_MINOR, device)
    )
    return None if failed else f"{name.value.decode()} (compute capability {major.value}.{minor.value})"


@cache
def torch_has_gpu() -> bool:
    """Another process asks, so that the launcher never loads torch."""
    question = [sys.executable, "-c", "import torch; raise SystemExit(not torch.cuda.is_available())"]
    return bool(find_gpu() and find_spec("torch")) and subprocess.run(question, check=False).returncode == 0
