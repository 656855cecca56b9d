"""Builds the stand-in driver: `python build.py FOLDER`, then put FOLDER on LD_LIBRARY_PATH."""

import json
import os
import runpy
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
FLAGS = ["-std=c++17", "-fPIC", "-Wall", "-Wextra", "-Werror"]


def translator(cache):
    """The shell command for ptx/__main__.py, whatever a test has done to its environment."""
    variables = [f"PATH={os.environ['PATH']}", f"PYTHONPATH={HERE.parent}"]
    command = [sys.executable, "-BPS", "-m", "standin.ptx", str(cache)]
    return shlex.join(["env", "-u", "LD_PRELOAD", *variables, *command])


def build(folder):
    cache = folder / "kernels"
    cache.mkdir(parents=True, exist_ok=True)
    for library in cache.glob("*.so"):  # an earlier translator made these
        library.unlink()
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    include = runpy.run_path(str(HERE.parents[1] / "cuda/nvcc.py"))["include_dir"]()
    paths = {"TRANSLATOR": translator(cache), "CACHE": str(cache)}
    defines = [f"-D{name}={json.dumps(text, ensure_ascii=False)}" for name, text in paths.items()]

    def compile_one(source):
        output = folder / f"{source.stem}.o"
        flags = [*FLAGS, *defines, "-isystem", include]
        subprocess.run([*compiler, *flags, "-c", source, "-o", output], check=True)
        return output

    with ThreadPoolExecutor(2) as pool:
        objects = list(pool.map(compile_one, sorted(HERE.glob("*.cpp"))))
    library = folder / "libcuda.so.1"
    subprocess.run([*compiler, "-shared", *objects, "-ldl", "-o", library], check=True)


if __name__ == "__main__":
    build(Path(sys.argv[1]).resolve())
