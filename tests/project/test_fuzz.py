"""A short, seeded run of each fuzzer. A target names the C files that it needs after `sources:`."""

import re
import shutil
import subprocess

import pytest

from support import ROOT

pytestmark = pytest.mark.heavy
FLAGS = ["-std=c11", "-D_GNU_SOURCE", "-O1", "-g", "-Icsrc", "-ffp-contract=off"]
FLAGS += ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]


@pytest.mark.parametrize("target", sorted(ROOT.glob("tests/fuzz/*.c")), ids=lambda path: path.stem)
def test_fuzzer_finds_nothing(target, tmp_path):
    if not shutil.which("clang"):
        pytest.skip("needs clang")
    sources = re.findall(r"csrc/\S+\.c\b", target.read_text().partition("sources:")[2])
    program = tmp_path / "fuzzer"
    subprocess.run(["clang", *FLAGS, target, *sources, "-lm", "-o", program], cwd=ROOT, check=True)
    command = [program, "-seed=1", "-runs=300000", "-max_total_time=15"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and "DONE" in done.stderr, done.stderr[-4000:]
