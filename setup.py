"""Builds the extension. docs/architecture.md lists the variables that steer the build."""

import os
import platform
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

sys.path.insert(0, "cuda")
import toolkit

CUDA = os.environ.get("HASHLAYER_CUDA", "1") != "0"

# No contraction into fused multiply-adds: the normal table must round alike everywhere.
CFLAGS = ["-std=c11", "-O3", "-g0", "-pthread", "-fvisibility=hidden", "-Wall", "-Wextra"]
CFLAGS += ["-ffp-contract=off", "-fno-math-errno", *os.environ.get("HASHLAYER_CFLAGS", "").split()]

# Only a file named for an instruction set may use it; dispatch guards the way in.
X86_FLAGS = {
    "avx2.c": ["-mavx2"],
    "avx512.c": ["-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"],
}

# Only these files can include cuda.h. A build without CUDA has absent.c in their place.
NEED_CUDA = [Path(f"csrc/gpu/{name}.c") for name in ("driver", "device", "host_pipeline", "image")]

# Compiled files outlive a build here. pip gives setuptools a new folder for each editable build.
OBJECTS = Path("build", f"objects.{sysconfig.get_config_var('SOABI')}")

# These are read before any compiler runs, so the next build sees an edit made during this one.
DIGESTS = {
    str(path): sha256(path.read_bytes()).hexdigest()
    for path in [*Path("csrc").rglob("*"), *Path("cuda").rglob("*")]
    if path.is_file()
}


def is_built(source: Path) -> bool:
    if source.name == "absent.c":
        return not CUDA
    if source in NEED_CUDA:
        return CUDA
    return platform.machine() == "x86_64" or source.name not in X86_FLAGS


def fingerprint(output: Path, recipe: object) -> str:
    """A digest of the recipe and of our files that the compiler read to make `output`.

    Other projects' headers count by the versions in the recipe, and not by their paths, which are
    new in each of pip's isolated builds.
    """
    read = map(os.path.normpath, os.fsdecode(output.with_suffix(".d").read_bytes()).split())
    digests = [DIGESTS[name] for name in read if name in DIGESTS]
    return sha256(repr((recipe, digests)).encode()).hexdigest()


class BuildExtension(build_ext):  # type: ignore[misc]
    def update(self, output: Path, recipe: object, make: Callable[[list[str]], object]) -> str:
        """Calls `make` with the flags that list what it reads, unless `output` is up to date.

        The recipe holds all that decides the output besides our sources. Returns the fingerprint.
        """
        stamp, listing = output.with_suffix(".stamp"), output.with_suffix(".d")
        complete = not self.force and all(path.exists() for path in (output, stamp, listing))
        if not (complete and stamp.read_text() == fingerprint(output, recipe)):
            output.parent.mkdir(parents=True, exist_ok=True)
            stamp.unlink(missing_ok=True)  # an interrupted compiler may leave half an output
            make(["-MMD", "-MF", str(listing)])
            stamp.write_text(fingerprint(output, recipe))
        return stamp.read_text()

    def build_kernels(self, compiler: ModuleType) -> list[str]:
        """Updates the fatbin, and returns the flags with which image.c embeds it."""
        fatbin, numbers = OBJECTS / "kernels.fatbin", toolkit.architectures(compiler)
        variables = sorted(item for item in os.environ.items() if "NVCC" in item[0])
        recipe = (compiler.describe(), DIGESTS["cuda/nvcc.py"], numbers, variables)
        made = self.update(fatbin, recipe, partial(compiler.build_fatbin, fatbin, numbers))
        return [
            f'-DHL_FATBIN="{fatbin}"',
            f"-DHL_TOOLKIT_VERSION={compiler.version()}",
            f"-DHL_ARCHITECTURES={','.join(map(str, numbers))}",
            f"-DHL_FATBIN_FINGERPRINT={made}",  # compilers do not list what .incbin reads
        ]

    def build_extension(self, ext: Extension) -> None:
        command = self.compiler.compiler_so
        version = subprocess.check_output([*command, "--version"])
        tools = [command, version, sys.version, numpy.__version__]
        own_flags, cuda_headers = dict(X86_FLAGS), []
        if CUDA:
            compiler = toolkit.choose()
            own_flags["image.c"] = self.build_kernels(compiler)
            cuda_headers = [f"-idirafter{compiler.include_dir()}"]
            tools.append(compiler.describe())

        def compile_one(source: Path) -> str:
            output = OBJECTS / source.with_suffix(".o")
            flags = ["-D_GNU_SOURCE=1", *CFLAGS, *own_flags.get(source.name, [])]
            headers = ["-isystem", numpy.get_include()]
            headers += cuda_headers if source in NEED_CUDA else []

            def make(listing: list[str]) -> None:
                arguments = flags + headers + listing
                self.compiler.compile(
                    [str(source)], str(OBJECTS), [], ["csrc"], False, [], arguments
                )

            self.update(output, (tools, flags), make)
            return str(output)

        with ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0)))) as pool:
            objects = list(pool.map(compile_one, map(Path, ext.sources)))
        self.compiler.link_shared_object(
            objects, self.get_ext_fullpath(ext.name), extra_postargs=[*CFLAGS, "-ldl", "-lm"]
        )


sources = [str(source) for source in sorted(Path("csrc").rglob("*.c")) if is_built(source)]

# setuptools never cleans its build folder, so a deleted module would stay in the next wheel.
with TemporaryDirectory() as staging:
    setup(
        ext_modules=[Extension("hashlayer._core", sources)],
        cmdclass={"build_ext": BuildExtension},
        options={"build": {"build_base": staging}},
        setup_requires=toolkit.choose().build_requirements() if CUDA else [],
    )
