"""Python's imports run only downwards, those inside functions and for type checkers included."""

import ast
import graphlib

from support import ROOT

PACKAGE = ROOT / "python/hashlayer"

# The package's folders and modules, lowest first. Each may import only from earlier lines.
FLOORS = [
    "_core reference _messages",
    "_checks _runtime",
    "_arrays cuda",
    "_mpi",
    "_io ids",
    "_measure",
    "_distributed sql _runtime.config",
    "_random.table",
    "init",
    "_random",
    "_layers",
    "_checkpoint lbann sklearn torch",
    "_callbacks _config _layer _registry _weights",
    "__init__",
    "_cli",
    "__main__",
]
FLOOR_OF = {part: floor for floor, line in enumerate(FLOORS) for part in line.split()}


def module_name(path):
    return ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__")


MODULES = {module_name(path): path for path in PACKAGE.rglob("*.py")}


def imported_by(path):
    """`from a import b` counts as the module a.b if there is one, and otherwise as a.

    The version is left out: it is a constant, which is set before any other module can load.
    """
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                top, _, name = (prefix + alias.name).partition(".")
                if top == "hashlayer" and name != "__version__":
                    yield (
                        name
                        if name in (*MODULES, "_core")
                        else name.rpartition(".")[0] or "__init__"
                    )


IMPORTS = {name: set(imported_by(path)) for name, path in MODULES.items()}


def part_of(module):
    return module if module in FLOOR_OF else module.partition(".")[0]


def test_every_folder_and_module_has_a_floor():
    assert not set(map(part_of, MODULES)) - FLOOR_OF.keys()


def test_imports_run_downwards():
    assert "_mpi.agreement" in IMPORTS["_mpi.groups"]
    wrong = [
        f"{name} imports {other}"
        for name, others in IMPORTS.items()
        for other in others
        if part_of(other) != part_of(name) and FLOOR_OF[part_of(other)] >= FLOOR_OF[part_of(name)]
    ]
    assert not wrong


def test_no_modules_import_each_other_in_a_circle():
    assert set(graphlib.TopologicalSorter(IMPORTS).static_order()) == {*MODULES, "_core"}
