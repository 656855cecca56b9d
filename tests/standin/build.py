"""Builds the stand-in driver: `python build.py FOLDER`, then put FOLDER on LD_LIBRARY_PATH."""

import os
import runpy
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
FLAGS = ["-std=c++17", "-fPIC", "-Wall", "-Wextra", "-Werror", "-ffp-contract=off"]
# A misaligned access, which a GPU cannot make, traps here too.
KERNEL_FLAGS = ["-O2", "-fno-strict-aliasing", "-fsanitize=alignment"]
KERNEL_FLAGS += ["-fsanitize-undefined-trap-on-error", f"-I{ROOT / 'csrc'}", f"-I{ROOT / 'cuda'}"]


def build(folder):
    folder.mkdir(parents=True, exist_ok=True)
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    include = runpy.run_path(str(ROOT / "cuda/nvcc.py"))["include_dir"]()

    def compile_one(source):
        output = folder / f"{source.stem}.o"
        flags = FLAGS + (KERNEL_FLAGS if source.stem == "kernels" else [])
        subprocess.run(
            [*compiler, *flags, "-isystem", include, "-c", source, "-o", output], check=True
        )
        return output

    with ThreadPoolExecutor(2) as pool:
        objects = list(pool.map(compile_one, sorted(HERE.glob("*.cpp"))))
    subprocess.run([*compiler, "-shared", *objects, "-o", folder / "libcuda.so.1"], check=True)


if __name__ == "__main__":
    build(Path(sys.argv[1]))
