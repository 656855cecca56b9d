"""The C core, cross-compiled for aarch64 and run under qemu: NEON gives the same bits."""

import hashlib
import shutil
import subprocess

import numpy as np
import pytest

import hashlayer as hl
from support import ROOT, assert_same_bits, load_vectors, random_bits
from support.positions import DTYPES, KEY, as_dtype, assert_dropped
from support.values import hard_cases, vectors

pytestmark = pytest.mark.heavy
COMPILER, EMULATOR = "aarch64-linux-gnu-gcc", "qemu-aarch64"
FLAGS = ["-std=c11", "-O3", "-D_GNU_SOURCE", "-Icsrc", "-ffp-contract=off", "-fno-math-errno"]
FLAGS += ["-Wall", "-Wextra", "-Werror", "-static", "-pthread"]


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    if not (shutil.which(COMPILER) and shutil.which(EMULATOR)):
        pytest.skip(f"needs {COMPILER} and {EMULATOR}")
    program = tmp_path_factory.mktemp("aarch64") / "core"
    folders = [ROOT / "csrc" / name for name in ("array", "cpu", "ops", "layout", "measure")]
    sources = [f for folder in folders for f in folder.rglob("*.c") if not f.name.startswith("avx")]
    sources += [ROOT / "csrc/gpu" / name for name in ("absent.c", "views.c")]
    command = [COMPILER, *FLAGS, "tests/project/core.c", *sources, "-lm", "-o", program]
    subprocess.run(command, cwd=ROOT, check=True)
    return lambda data, *words: subprocess.check_output(
        [EMULATOR, program, *map(str, words)], input=bytes(data), timeout=60
    )


def test_values(core):
    others = [hard_cases(), random_bits(70_001), random_bits(1001, "float64")]
    cases = [vectors("float32"), vectors("float64")]
    for x, expected in cases + [(x, hl.reference.uniform_hash(x)) for x in others]:
        assert_same_bits(np.frombuffer(core(x, "values", x.itemsize), x.dtype), expected)


def test_tables(core):
    for case in load_vectors("table.json")["rows"]:
        seed, kind, row, col = case["seed"], case["distribution"], case["row"], case["col"]
        dtype = np.dtype(case["dtype"])
        key = hashlib.md5(f"{kind}:{dtype}:{seed}".encode()).digest()
        data = core(key, "table", dtype.itemsize, int(kind == "normal"), row % 2**64, col, 999)
        found = np.frombuffer(data, dtype)
        assert found[:5] == pytest.approx(case["entries"], abs=6e-6 if kind == "normal" else 0)
        (expected,) = hl.reference.table(seed, [row], range(col, col + 999), kind, dtype)
        assert_same_bits(found, expected)


def test_dropout(core):
    for number, dtype in enumerate(DTYPES):
        x = as_dtype(random_bits((41, 32), dtype.removeprefix("b")), dtype)
        data = core(KEY + x.tobytes(), "dropout", x.itemsize, number, len(x))
        assert_dropped(np.frombuffer(data, x.dtype).reshape(x.shape), x, 0.5)


def test_ids(core):
    rows = load_vectors("ids.json")["rows"]
    texts = [str(row["id"]).encode() for row in rows]
    assert core(np.array(texts), "ids", max(map(len, texts)), 1).hex() == "".join(
        row["md5"] for row in rows
    )
    integers = random_bits(5000, "int64") >> np.arange(5000) % 64
    expected = b"".join(hashlib.md5(b"%d" % n).digest() for n in integers)
    assert core(integers, "ids", 8, 0) == expected
