"""Each way to install works from outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import hashlayer as hl
from support import ROOT

pytestmark = pytest.mark.heavy
WITHOUT_MPI = """
import numpy as np, hashlayer as hl
hl.counter().add("n", 3)
a = hl.DistArray.scatter(np.ones((2, 2)), hl.Grid(), "model_parallel")
print(hl.counter().aggregate()["n"].stats, hl.Grid().comm, hl.UniformHash("f8")(a).gather().shape)
"""


def run(*command, cwd=None, check=True, **variables):
    env = {k: v for k, v in os.environ.items() if not k.startswith(("HASHLAYER_", "PYTHONPATH"))}
    done = subprocess.run(command, cwd=cwd, env=env | variables, capture_output=True, text=True)
    assert (done.returncode == 0) == check, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The files that git would keep, as a repository of their own."""
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    folder = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "-A"], [*author, "commit", "-m", "Test"]):
        run("git", *arguments, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("env")
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin/python"


@pytest.fixture
def wheel():
    if "WHEEL" not in os.environ:
        pytest.skip("needs the wheel that `tests/run --all` builds")
    return Path(os.environ["WHEEL"])


def install_and_run(python, what, **variables):
    run(python, "-m", "pip", "uninstall", "-y", "hashlayer")
    variables["HASHLAYER_CFLAGS"] = "-O1"  # what is tested here is the packaging
    log = run(python, "-m", "pip", "install", "-v", what, **variables)
    printed = run(python, "-m", "hashlayer", cwd=python.parent, STANDIN_DEVICES="1")
    assert printed.count("matches the reference") >= 2
    return log, printed


def path_without_nvcc(folder):
    """A PATH of one folder, with links to every other program."""
    folder.mkdir()
    for directory in os.get_exec_path():
        for program in Path(directory).glob("*"):
            if program.name != "nvcc" and not (folder / program.name).is_symlink():
                (folder / program.name).symlink_to(program)
    return str(folder)


def test_wheel_installs_and_works_with_no_mpi_library(python, wheel):
    install_and_run(python, wheel)
    printed = run(python, "-c", WITHOUT_MPI, MPI4PY_MPIABI="", MPI4PY_LIBMPI="libabsent.so")
    assert printed.strip() == "{'sum': [3]} None (2, 2)"


def test_sdist_builds_with_nvidias_wheels_where_there_is_no_nvcc(python, source, tmp_path):
    run(sys.executable, "-m", "build", "--sdist", "-o", tmp_path, source, HASHLAYER_CUDA="0")
    (sdist,) = tmp_path.glob("*.tar.gz")
    path = path_without_nvcc(tmp_path / "bin")
    log, printed = install_and_run(python, sdist, PATH=path, HASHLAYER_CUDA_ARCHS="8.0")
    assert "nvidia-cuda-nvcc-13" in log.replace("_", "-") and ": sm_80 and PTX" in printed


def test_git_url_builds_for_the_cpu_alone(python, source):
    _, printed = install_and_run(python, f"git+file://{source}", HASHLAYER_CUDA="0")
    assert "built without CUDA" in printed


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"HASHLAYER_NVCCFLAGS": "--no-such-flag"}, "set HASHLAYER_CUDA=0"),
        ({"HASHLAYER_CUDA_ARCHS": "90;13"}, "HASHLAYER_CUDA_ARCHS names 13"),
    ],
)
def test_a_failed_cuda_build_is_a_failed_build(source, variables, words):
    assert words in run(
        sys.executable, "setup.py", "build_ext", cwd=source, check=False, **variables
    )


def test_extension_links_only_the_c_library_and_exports_one_symbol():
    needed = re.findall(r"NEEDED.*\[(\w+)", run("readelf", "-d", hl._core.__file__))
    assert "libc" in needed and set(needed) <= {"libc", "libm", "libdl", "libpthread", "ld"}
    symbols = run("nm", "-D", "--defined-only", "--format=just-symbols", hl._core.__file__)
    assert set(symbols.split()) - {"_init", "_fini"} == {"PyInit__core"}


def test_wheel_passes_auditwheel_and_ships_its_types(wheel):
    report = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).split())
    assert 'consistent with the following platform tag: "manylinux_' in report
    assert {"hashlayer/py.typed", "hashlayer/_core.pyi"} <= set(zipfile.ZipFile(wheel).namelist())
