"""Builds the extension. docs/architecture.md lists the variables that steer the build."""

import os
import platform
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

nvcc = runpy.run_path("cuda/nvcc.py")
CUDA = os.environ.get("HASHLAYER_CUDA", "1") != "0"

# No contraction into fused multiply-adds: the normal table must round alike everywhere.
CFLAGS = ["-std=c11", "-O3", "-g0", "-pthread", "-fvisibility=hidden", "-Wall", "-Wextra"]
CFLAGS += ["-ffp-contract=off", "-fno-math-errno", *os.environ.get("HASHLAYER_CFLAGS", "").split()]

# Only a file named for an instruction set may use it; dispatch guards the way in.
X86_FLAGS = {
    "avx2.c": ["-mavx2"],
    "avx512.c": ["-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"],
}


def is_built(source: Path) -> bool:
    if source.name == "absent.c":
        return not CUDA
    if '#include "gpu/driver.h"' in source.read_text(encoding="utf-8"):
        return CUDA
    return platform.machine() == "x86_64" or source.name not in X86_FLAGS


class BuildExtension(build_ext):  # type: ignore[misc]
    def build_extension(self, ext: Extension) -> None:
        if CUDA:
            ext.extra_compile_args += nvcc["build_fatbin"](Path(self.build_temp))

        def compile_one(source: str) -> str:
            flags = ext.extra_compile_args + X86_FLAGS.get(Path(source).name, [])
            return self.compiler.compile(
                [source], self.build_temp, ext.define_macros, ext.include_dirs, False, None, flags
            )[0]

        with ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0)))) as pool:
            objects = list(pool.map(compile_one, ext.sources))
        self.compiler.link_shared_object(
            objects, self.get_ext_fullpath(ext.name), extra_postargs=[*CFLAGS, "-ldl", "-lm"]
        )


core = Extension(
    "hashlayer._core",
    sources=[str(source) for source in sorted(Path("csrc").rglob("*.c")) if is_built(source)],
    include_dirs=["csrc"],
    define_macros=[("_GNU_SOURCE", "1")],
    extra_compile_args=[*CFLAGS, "-isystem", numpy.get_include()],
)

setup(
    ext_modules=[core],
    cmdclass={"build_ext": BuildExtension},
    setup_requires=nvcc["build_requirements"]() if CUDA else [],
)
