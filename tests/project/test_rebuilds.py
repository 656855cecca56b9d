"""A build compiles what an edit touched, and nothing else.

The project's own build scripts run here on a few small sources, which compile in a moment.
"""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from support import ROOT

pytestmark = pytest.mark.heavy
SOURCES = {
    "README.md": "",
    "python/hashlayer/__init__.py": '__version__ = "1"',
    "python/hashlayer/spare.py": "",
    "csrc/word.h": '#define WORD "first_word"',
    "csrc/ops/reader.c": '#include "../word.h"\nconst char reader[] = WORD;',
    "csrc/alone.c": '#include <numpy/numpyconfig.h>\nconst char alone[] = "alone_word";',
    "csrc/gpu/absent.c": 'const char absent[] = "absent_word";',
    "csrc/gpu/driver.c": "#include <cuda.h>\nconst int version = CUDA_VERSION;",
    "csrc/gpu/image.c": r'__asm__(".pushsection .rodata; .incbin \"" HL_FATBIN "\"; .popsection");',
    "cuda/name.cuh": "#define NAME first_kernel",
    "cuda/kernels.cu": '#include "name.cuh"\nextern "C" __global__ void NAME() {}',
}
C_FILES = {"reader.o", "alone.o", "driver.o", "image.o"}
KERNELS = {"kernels.fatbin", "image.o"}
IN_PLACE = [sys.executable, "setup.py", "build_ext", "--inplace"]


def build(folder, command=IN_PLACE, succeeds=True, **variables):
    """Returns the names of the files that were compiled."""

    def outputs():
        found = [*folder.glob("build/**/*.o"), *folder.glob("build/**/*.fatbin")]
        return {(path.name, path.stat().st_mtime_ns) for path in found}

    env = {k: v for k, v in os.environ.items() if not k.startswith(("HASHLAYER_", "PYTHONPATH"))}
    env |= {"HASHLAYER_CFLAGS": "-O0", "HASHLAYER_CUDA_ARCHS": "90"} | variables
    before = outputs()
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return {name for name, _ in outputs() - before}


def extension(folder):
    (path,) = folder.glob("python/hashlayer/_core*.so")
    return path.read_bytes()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    for name, text in SOURCES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text + "\n")
    for path in [ROOT / "setup.py", ROOT / "pyproject.toml", *ROOT.glob("cuda/*.py")]:
        shutil.copy(path, folder / path.relative_to(ROOT))
    assert build(folder) == C_FILES | KERNELS
    return folder


@pytest.fixture
def project(built, tmp_path):
    return shutil.copytree(built, tmp_path / "a folder with spaces")


def test_a_header_edit_compiles_only_its_readers_even_if_it_looks_old(project):
    (project / "csrc/word.h").write_text('#define WORD "other_word"\n')
    os.utime(project / "csrc/word.h", (0, 0))
    assert build(project) == {"reader.o"}
    assert b"other_word" in extension(project)


def test_a_kernel_edit_reaches_the_extension(project):
    (project / "cuda/name.cuh").write_text("#define NAME other_kernel\n")
    assert build(project) == KERNELS
    assert b"other_kernel" in extension(project) and b"first_kernel" not in extension(project)


@pytest.mark.parametrize(
    ("variables", "compiled"),
    [
        ({}, set()),
        ({"HASHLAYER_CFLAGS": "-O1"}, C_FILES),
        ({"CFLAGS": "-DOTHER"}, C_FILES),
        ({"HASHLAYER_NVCCFLAGS": "-DOTHER"}, KERNELS),
        ({"HASHLAYER_CUDA_ARCHS": "80"}, KERNELS),
    ],
)
def test_a_setting_compiles_what_it_bears_on(project, variables, compiled):
    assert build(project, **variables) == compiled


def test_a_new_release_of_the_compiler_compiles_all_the_c(project, tmp_path):
    compiler = tmp_path / "compiler"
    compiler.touch(0o755)
    for release in (1, 2):
        compiler.write_text(f'#!/bin/sh\necho release {release}\nexec cc "$@"\n')
        assert build(project, CC=str(compiler)) == C_FILES


def test_another_python_compiles_all_the_c(project):
    pose = "import runpy, sys; sys.version += ' rebuilt'; sys.argv[0] = 'setup.py'; "
    command = [sys.executable, "-c", pose + "runpy.run_path('setup.py')", *IN_PLACE[2:]]
    assert build(project, command) == C_FILES


def test_a_build_without_cuda_keeps_nothing_of_one_with_it(project):
    build(project, HASHLAYER_CUDA="0")
    assert b"absent_word" in extension(project) and b"first_kernel" not in extension(project)


def test_a_deleted_header_fails_every_build_until_it_is_back(project):
    (project / "csrc/word.h").unlink()
    build(project, succeeds=False)
    build(project, succeeds=False)
    (project / "csrc/word.h").write_text('#define WORD "other_word"\n')
    assert build(project) == {"reader.o"}


def test_deleted_files_leave_the_wheel(project):
    def wheel_contents():
        pip = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "."]
        assert build(project, pip) == set()
        with zipfile.ZipFile(*project.glob("*.whl")) as wheel:
            (core,) = (name for name in wheel.namelist() if name.endswith(".so"))
            return "hashlayer/spare.py" in wheel.namelist(), b"alone_word" in wheel.read(core)

    assert wheel_contents() == (True, True)
    (project / "python/hashlayer/spare.py").unlink()
    (project / "csrc/alone.c").unlink()
    assert wheel_contents() == (False, False)


def test_an_isolated_editable_install_compiles_nothing_after_a_python_edit(project, tmp_path):
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--ignore-installed"]
    install += ["--prefix", tmp_path / "prefix", "-e", "."]
    build(project, install)  # pip may fetch another NumPy than the one that built `project`
    (project / "python/hashlayer/spare.py").write_text("edited = True\n")
    next(project.glob("python/hashlayer/_core*.so")).unlink()
    assert build(project, install) == set()
    assert b"first_word" in extension(project)
