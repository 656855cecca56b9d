"""`python -m standin.ptx FOLDER NAME < MODULE.ptx` compiles a module into a shared library.

The object files stay beside it, named for their sources, so a kernel is compiled only once.
"""

import fcntl
import hashlib
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import Unsupported
from .translate import translate

HERE = Path(__file__).resolve().parent
COMPILER = shlex.split(os.environ.get("CC", "cc"))
# Higher levels of optimisation take longer to compile than the tests would gain.
FLAGS = ["-Og", "-march=native", "-fPIC", "-w", f"-I{HERE}"]
FLAGS += ["-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno"]


def make(target, *arguments):
    """Runs the compiler. Nobody ever sees half of the target."""
    partial = target.with_name(f"partial-{target.name}")
    subprocess.run([*COMPILER, *arguments, "-o", partial], check=True)
    partial.rename(target)


def compile_kernel(source, folder):
    headers = [path.read_text() for path in sorted(HERE.glob("*.h"))]
    name = hashlib.sha256(repr([source, headers, COMPILER]).encode()).hexdigest()[:32]
    target = folder / f"{name}.o"
    if not target.exists():
        target.with_suffix(".c").write_text(source)
        make(target, *FLAGS, "-c", target.with_suffix(".c"))
    return target


def build(ptx, library):
    # Test processes and MPI ranks that start together wait here for the first of them.
    with open(library.with_name("lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if library.exists():
            return
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            sources = translate(ptx).values()
            objects = list(pool.map(lambda source: compile_kernel(source, library.parent), sources))
        make(library, "-shared", *objects, "-lm")


try:
    build(sys.stdin.read(), Path(*sys.argv[1:]))
except Unsupported as error:
    sys.exit(f"The stand-in driver cannot run this PTX. {error}")
