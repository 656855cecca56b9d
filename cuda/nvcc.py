"""Finds nvcc and compiles the kernels into one fatbin. setup.py and the tests call it."""

import functools
import importlib.metadata
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

ROOT = Path(os.path.relpath(Path(__file__).parent.parent))  # as setup.py names our files
OLDEST = 12000  # CUDA 12.0, counted as cuda.h counts
MAJOR = os.environ.get("HASHLAYER_CUDA_MAJOR", "").strip()

# The numbers rest on these flags.
FLAGS = ["-std=c++17", "--fmad=false", f"-I{ROOT / 'csrc'}", f"-I{ROOT / 'cuda'}"]
FLAGS += shlex.split(os.environ.get("HASHLAYER_NVCCFLAGS", ""))

# The compiler's own dependencies are unpinned, and a newer NVVM breaks an older ptxas.
WHEELS = [
    "nvidia-cuda-nvcc==13.0.88",
    "nvidia-nvvm==13.0.88",
    "nvidia-cuda-crt==13.0.88",
    "nvidia-cuda-runtime==13.0.96",
    "nvidia-cuda-cccl==13.0.85",
]

REMEDY = "Mend the CUDA toolkit, or set HASHLAYER_CUDA=0 to build for the CPU alone."


def version(nvcc: str | None = None) -> int:
    """The compiler's own version, as 13000 for 13.0, or 0 if it states none."""
    said = subprocess.run([nvcc or find_nvcc(), "--version"], capture_output=True, text=True)
    release = re.search(r"release (\d+)\.(\d+)", said.stdout)
    return 1000 * int(release[1]) + 10 * int(release[2]) if release else 0


def nvcc_on_path() -> str | None:
    """The nvcc on PATH, unless it is too old or HASHLAYER_CUDA_MAJOR asks for another."""
    nvcc = shutil.which("nvcc")
    own = version(nvcc) if nvcc else 0
    return nvcc if own >= OLDEST and MAJOR in ("", str(own // 1000)) else None


def build_requirements() -> list[str]:
    """What the build must install before find_nvcc() can succeed."""
    return [] if nvcc_on_path() else WHEELS


def wheel_file(name: str, path: str, wheels: list[str]) -> str:
    """Where a file of one of NVIDIA's wheels is. All of `wheels` are needed with it."""
    try:
        return str(importlib.metadata.distribution(name).locate_file(path))
    except importlib.metadata.PackageNotFoundError:
        raise SystemExit(
            f"error: PATH has no nvcc of CUDA {MAJOR or '12 or later'}, and these are not "
            f"installed: {' '.join(wheels)}\n{REMEDY}"
        ) from None


@functools.cache
def find_nvcc() -> str:
    """The nvcc on PATH, else the one in NVIDIA's wheel."""
    return nvcc_on_path() or wheel_file("nvidia-cuda-nvcc", "nvidia/cu13/bin/nvcc", WHEELS)


def run_nvcc(*arguments: str) -> str:
    """Runs nvcc and returns all that it printed. A failure ends the build."""
    command = [find_nvcc(), *arguments]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        raise SystemExit(f"error: {shlex.join(command)} failed:\n{done.stdout}\n{REMEDY}")
    return done.stdout


def describe() -> str:
    """Changes with every release of the compiler."""
    return run_nvcc("--version")


def include_dir() -> Path:
    """The folder of the cuda.h that nvcc uses. nvcc may be a wrapper script, so it is asked."""
    listing = run_nvcc("-M", "-x", "cu", "-include", "cuda.h", os.devnull)
    (header, *_) = re.findall(r"(\S+)/cuda\.h\b", listing)
    return Path(header).resolve()


def known_architectures() -> list[int]:
    return [int(n) for n in re.findall(r"sm_(\d+)", run_nvcc("--list-gpu-code"))]


def compile_kernels(source: Path, output: Path, *flags: str) -> str:
    """Compiles as the build does, and returns what nvcc printed."""
    return run_nvcc("-O3", *FLAGS, *flags, "-o", str(output), str(source))


def build_fatbin(fatbin: Path, numbers: list[int], listing: list[str]) -> None:
    """Builds a cubin for each architecture, and PTX for the lowest."""
    targets = [f"-gencode=arch=compute_{n},code=sm_{n}" for n in numbers]
    targets.append(f"-gencode=arch=compute_{numbers[0]},code=compute_{numbers[0]}")
    flags = ["--fatbin", "--no-compress", "--threads=0"]  # older drivers lack newer compressions
    compile_kernels(ROOT / "cuda/kernels.cu", fatbin, *listing, *flags, *targets)
