"""Finds nvcc and compiles the kernels into one fatbin. setup.py and the tests call it."""

import importlib.metadata
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

ROOT = Path(os.path.relpath(Path(__file__).parent.parent))  # as setup.py names our files
ARCHITECTURES = [75, 80, 90, 100, 120]

# The compiler's own dependencies are unpinned, and a newer NVVM breaks an older ptxas.
WHEELS = [
    "nvidia-cuda-nvcc==13.0.88",
    "nvidia-nvvm==13.0.88",
    "nvidia-cuda-crt==13.0.88",
    "nvidia-cuda-runtime==13.0.96",
    "nvidia-cuda-cccl==13.0.85",
]

REMEDY = "Mend the CUDA toolkit, or set HASHLAYER_CUDA=0 to build for the CPU alone."


def build_requirements() -> list[str]:
    """What the build must install before find_nvcc() can succeed."""
    return [] if shutil.which("nvcc") else WHEELS


def find_nvcc() -> str:
    """The nvcc on PATH, else the one in NVIDIA's wheel."""
    if on_path := shutil.which("nvcc"):
        return on_path
    try:
        wheel = importlib.metadata.distribution("nvidia-cuda-nvcc")
    except importlib.metadata.PackageNotFoundError:
        raise SystemExit(
            f"error: nvcc is not on PATH, and these are not installed: {' '.join(WHEELS)}\n{REMEDY}"
        ) from None
    return str(wheel.locate_file("nvidia/cu13/bin/nvcc"))


def run_nvcc(*arguments: str) -> str:
    """Runs nvcc and returns all that it printed. A failure ends the build."""
    command = [find_nvcc(), *arguments]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        raise SystemExit(f"error: {shlex.join(command)} failed:\n{done.stdout}\n{REMEDY}")
    return done.stdout


def include_dir() -> Path:
    """The folder of the cuda.h that nvcc uses. nvcc may be a wrapper script, so it is asked."""
    listing = run_nvcc("-M", "-x", "cu", "-include", "cuda.h", os.devnull)
    (header, *_) = re.findall(r"(\S+)/cuda\.h\b", listing)
    return Path(header).resolve()


def architectures() -> list[int]:
    """Those in HASHLAYER_CUDA_ARCHS, else the default ones that this nvcc knows."""
    known = sorted({int(n) for n in re.findall(r"sm_(\d+)", run_nvcc("--list-gpu-code"))})
    names = re.findall(r"[^\s,;]+", os.environ.get("HASHLAYER_CUDA_ARCHS", ""))
    asked = {name.lower().removeprefix("sm_").replace(".", "") for name in names}
    if unknown := asked - set(map(str, known)):
        raise SystemExit(
            f"error: HASHLAYER_CUDA_ARCHS names {', '.join(sorted(unknown))}, "
            f"but this nvcc knows {', '.join(map(str, known))}."
        )
    return sorted(map(int, asked)) or [n for n in ARCHITECTURES if n in known]


def compile_kernels(source: Path, output: Path, *flags: str) -> str:
    """Compiles with the flags that the numbers rest on, and returns what nvcc printed."""
    extra = shlex.split(os.environ.get("HASHLAYER_NVCCFLAGS", ""))
    fixed = ["-std=c++17", "-O3", "--fmad=false", f"-I{ROOT / 'csrc'}", f"-I{ROOT / 'cuda'}"]
    return run_nvcc(*fixed, *extra, *flags, "-o", str(output), str(source))


def build_fatbin(fatbin: Path, *flags: str) -> None:
    """Builds a cubin for each architecture, and PTX for the lowest."""
    numbers = architectures()
    targets = [f"-gencode=arch=compute_{n},code=sm_{n}" for n in numbers]
    targets.append(f"-gencode=arch=compute_{numbers[0]},code=compute_{numbers[0]}")
    flags += ("--fatbin", "--no-compress", "--threads=0")  # older drivers lack newer compressions
    compile_kernels(ROOT / "cuda/kernels.cu", fatbin, *flags, *targets)
