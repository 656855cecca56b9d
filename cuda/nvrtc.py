"""Compiles the kernels for CUDA 12 drivers. NVIDIA's wheels of CUDA 12 have NVRTC, but no nvcc."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from nvcc import FLAGS, REMEDY, ROOT, wheel_file

WHEELS = [
    "nvidia-cuda-nvrtc-cu12==12.9.86",
    "nvidia-nvfatbin-cu12==12.9.82",
    "nvidia-cuda-runtime-cu12==12.9.79",  # for cuda.h
]
LIBRARIES = {
    "nvrtc": ("nvidia-cuda-nvrtc-cu12", "nvidia/cuda_nvrtc/lib/libnvrtc.so.12"),
    "nvFatbin": ("nvidia-nvfatbin-cu12", "nvidia/nvfatbin/lib/libnvfatbin.so.12"),
}

# NVRTC has no standard headers. It builds in all that the kernels use of them but these types.
HEADERS = dict.fromkeys(["math.h", "stdbool.h", "stddef.h", "string.h"], "")
HEADERS["stdint.h"] = "".join(
    f"typedef signed {name} int{bits}_t; typedef unsigned {name} uint{bits}_t;"
    for name, bits in [("char", 8), ("short", 16), ("int", 32), ("long", 64)]
)


def call(library: str, function: str, *arguments: Any) -> int:
    """Calls a function and returns its status. Any failure but the compiler's ends the build."""
    loaded = ctypes.CDLL(wheel_file(*LIBRARIES[library], WHEELS))
    status = loaded[library + function](*arguments)
    if status and function != "CompileProgram":
        raise SystemExit(f"error: {library}{function} failed with status {status}.\n{REMEDY}")
    return status


def fetch(library: str, getter: str, handle: c_void_p, sizer: str = "") -> bytes:
    """Reads a result through a pair of functions, of which `sizer` gives its size."""
    size = c_size_t()
    call(library, sizer or f"{getter}Size", handle, byref(size))
    result = ctypes.create_string_buffer(size.value)
    call(library, getter, handle, result)
    return result.raw


def strings(*texts: str) -> Any:
    return (c_char_p * len(texts))(*map(os.fsencode, texts))


def build_requirements() -> list[str]:
    return WHEELS


def version() -> int:
    major, minor = c_int(), c_int()
    call("nvrtc", "Version", byref(major), byref(minor))
    return 1000 * major.value + 10 * minor.value


def describe() -> str:
    return f"NVRTC {version()}, by {Path(__file__).read_text(encoding='utf-8')}"


def include_dir() -> Path:
    return Path(wheel_file("nvidia-cuda-runtime-cu12", "nvidia/cuda_runtime/include", WHEELS))


def known_architectures() -> list[int]:
    count = c_int()
    call("nvrtc", "GetNumSupportedArchs", byref(count))
    numbers = (c_int * count.value)()
    call("nvrtc", "GetSupportedArchs", numbers)
    return list(numbers)


def compile_for(number: int) -> tuple[bytes, bytes]:
    """The cubin and the PTX for one architecture."""
    program, source = c_void_p(), (ROOT / "cuda/kernels.cu").read_bytes()
    headers = len(HEADERS), strings(*HEADERS.values()), strings(*HEADERS)
    call("nvrtc", "CreateProgram", byref(program), source, b"kernels.cu", *headers)
    # For its cache, NVRTC would load and start the machine's driver.
    flags = strings(*FLAGS, "-default-device", "-no-cache", f"-arch=sm_{number}")
    if call("nvrtc", "CompileProgram", program, len(flags), flags):
        log = fetch("nvrtc", "GetProgramLog", program).rstrip(b"\0").decode(errors="replace")
        raise SystemExit(f"error: NVRTC failed for sm_{number}:\n{log}\n{REMEDY}")
    return fetch("nvrtc", "GetCUBIN", program), fetch("nvrtc", "GetPTX", program)


def build_fatbin(fatbin: Path, numbers: list[int], listing: list[str]) -> None:
    """Builds a cubin for each architecture, and PTX for the lowest."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        cubins, (ptx, *_) = zip(*pool.map(compile_for, numbers), strict=True)
    handle = c_void_p()
    call("nvFatbin", "Create", byref(handle), strings("-compress=false"), c_size_t(1))
    for number, cubin in zip(numbers, cubins, strict=True):
        call("nvFatbin", "AddCubin", handle, cubin, c_size_t(len(cubin)), b"%d" % number, b"")
    call("nvFatbin", "AddPTX", handle, ptx, c_size_t(len(ptx)), b"%d" % numbers[0], b"", b"")
    fatbin.write_bytes(fetch("nvFatbin", "Get", handle, sizer="Size"))
    # NVRTC cannot list what it read, so the file that `listing` ends with names every header.
    read = [*ROOT.glob("cuda/**/*.cu*"), *ROOT.glob("csrc/**/*.h")]
    Path(listing[-1]).write_text(" ".join(sorted(map(str, read))))
