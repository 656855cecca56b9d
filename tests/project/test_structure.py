"""The folders' dependencies run one way."""

import inspect
import re
import sys

import pytest

from support import ROOT, run_python

MAY_INCLUDE = {
    "csrc/hash": (),
    "csrc/array": (),
    "csrc/measure": (),
    "csrc/layout": ("array/",),
    "csrc/cpu": ("hash/", "array/"),
    "csrc/gpu": ("array/", "cuda"),
    "csrc/ops": ("hash/", "array/", "cpu/", "gpu/"),
    "csrc/python": (
        "hash/",
        "array/",
        "cpu/",
        "gpu/",
        "ops/",
        "layout/",
        "measure/",
        "Python",
        "numpy/",
    ),
    "cuda": ("hash/", "gpu/arguments.h", "ops/"),
}
NOT_OF_THE_SYSTEM = re.compile(r'#\s*include\s*(?:"(.*)"|<((?:Python|numpy/|cuda|mpi).*)>)')


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_includes_run_one_way(folder):
    own = folder.removeprefix("csrc/") + "/"
    files = [f for f in (ROOT / folder).rglob("*") if f.suffix in (".c", ".h", ".cu", ".cuh")]
    wrong = [
        f"{file.name} includes {header}"
        for file in files
        for header in map("".join, NOT_OF_THE_SYSTEM.findall(file.read_text()))
        if not header.startswith((own, *MAY_INCLUDE[folder]))
        and not (file.parent / header).exists()
    ]
    assert files and not wrong


def test_every_folder_has_a_rule():
    assert {f"csrc/{path.name}" for path in (ROOT / "csrc").iterdir()} <= MAY_INCLUDE.keys()


def test_import_loads_nothing_but_numpy_and_the_extension():
    script = "import sys, numpy; before = set(sys.modules); import hashlayer; "
    added = run_python("-c", script + "print(*set(sys.modules) - before)").stdout.split()
    ours = {name for name in added if name.partition(".")[0] not in sys.stdlib_module_names}
    assert ours == {"hashlayer", "hashlayer._core"}


def test_c_and_python_agree_on_the_callbacks():
    from hashlayer import _callbacks

    listed = re.findall(r"X\((\w+)\)", (ROOT / "csrc/python/callbacks.h").read_text())
    functions = [f for f in vars(_callbacks).values() if inspect.isfunction(f)]
    defined = [f.__name__ for f in functions if f.__module__ == _callbacks.__name__]
    assert sorted(listed) == sorted([*_callbacks.__annotations__, *defined])
