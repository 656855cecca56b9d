"""Chooses the compiler for the kernels, and the GPUs to compile them for."""

import ctypes
import os
import re
from contextlib import suppress
from types import ModuleType

import nvcc
import nvrtc

# The first is the oldest that the source allows, since __grid_constant__ came with it.
ARCHITECTURES = [70, 75, 80, 90, 100, 120]


def driver_major() -> int:
    """The major CUDA version of this machine's driver, or 0. No GPU is touched."""
    version = ctypes.c_int()
    with suppress(OSError):
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000


def choose() -> ModuleType:
    """The module nvcc or the module nvrtc. A build calls the same functions of either."""
    if nvcc.nvcc_on_path():
        return nvcc
    if nvcc.MAJOR not in ("", "12", "13"):
        raise SystemExit(f"error: HASHLAYER_CUDA_MAJOR must be 12 or 13, not {nvcc.MAJOR!r}.")
    return nvrtc if int(nvcc.MAJOR or driver_major()) == 12 else nvcc


def architectures(compiler: ModuleType) -> list[int]:
    """Those in HASHLAYER_CUDA_ARCHS, else the default ones that the compiler knows."""
    known = sorted({n for n in compiler.known_architectures() if n >= ARCHITECTURES[0]})
    names = re.findall(r"[^\s,;]+", os.environ.get("HASHLAYER_CUDA_ARCHS", ""))
    asked = {name.lower().removeprefix("sm_").replace(".", "") for name in names}
    if unknown := asked - set(map(str, known)):
        raise SystemExit(
            f"error: HASHLAYER_CUDA_ARCHS names {', '.join(sorted(unknown))}, but this compiler "
            f"can build for {', '.join(map(str, known))}. The kernels need sm_70 or later, and "
            "GPUs before sm_75 need HASHLAYER_CUDA_MAJOR=12."
        )
    return sorted(map(int, asked)) or [n for n in ARCHITECTURES if n in known]
