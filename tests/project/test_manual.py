"""The manual's examples run, its links lead somewhere, and every public name explains itself."""

import inspect
import re

import pytest

import hashlayer as hl
from support import ROOT, run_python
from support.mpi import ENVIRONMENT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"(<!-- not run: .*? -->\n)?^```python\n(.*?)^```", re.M | re.S)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def examples(page):
    return "\n".join(code for not_run, code in EXAMPLE.findall(page.read_text()) if not not_run)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page)], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "example.py").write_text(examples(page))
    done = run_python("example.py", env={"MPLBACKEND": "agg"}, check=False)
    assert done.returncode == 0, done.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def public(owner, prefix):
    if inspect.ismodule(owner):
        names = owner.__all__
    else:  # but not what overrides another library's names
        foreign = [base for base in owner.__mro__ if "hashlayer" not in base.__module__]
        inherited = {name for base in foreign for name in dir(base)}
        names = [name for name in vars(owner) if name[0] != "_" and name not in inherited]
    for name in names:
        value = getattr(owner, name)
        yield f"{prefix}.{name}", value
        if inspect.ismodule(value) or (inspect.isclass(value) and inspect.ismodule(owner)):
            yield from public(value, f"{prefix}.{name}")


def everything_public():
    found = dict(public(hl, "hl"))
    for name in ("lbann", "sklearn", "torch"):  # not in __all__, since they need extras
        found |= public(getattr(hl, name), f"hl.{name}")
    return found


@pytest.mark.heavy
def test_every_public_name_has_a_docstring_and_a_signature():
    found = everything_public()
    assert "hl.Layer.forward" in found and "hl.ids.split" in found
    for name, value in found.items():
        if callable(value) or inspect.ismodule(value) or inspect.isgetsetdescriptor(value):
            assert inspect.getdoc(value), name
        if isinstance(value, property):
            assert inspect.getdoc(value), name
        if callable(value) and not (inspect.isclass(value) and issubclass(value, Exception)):
            inspect.signature(value)


@pytest.mark.heavy
def test_the_api_page_names_everything():
    words = set(re.findall(r"\w+", (ROOT / "docs/api.md").read_text()))
    assert [name for name in everything_public() if name.rpartition(".")[2] not in words] == []


@pytest.mark.heavy
def test_stubs_match_the_extension(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = ["--mypy-config-file", ROOT / "pyproject.toml", "hashlayer._core"]
    done = run_python("-m", "mypy.stubtest", *options, check=False, timeout=400)
    assert done.returncode == 0, done.stdout


@pytest.mark.heavy
@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebook_runs_and_draws(path, tmp_path, monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    notebook = nbformat.read(path, as_version=4)
    nbclient.NotebookClient(notebook, timeout=300).execute(cwd=str(tmp_path))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
