import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hashlayer as hl
from support import run_python, run_script


def test_backends_are_those_that_the_kernel_reports():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needs = {"avx512": {"avx512f", "avx512dq", "avx512bw", "avx512vl"}, "avx2": {"avx2"}}
    assert hl.backends() == [name for name in needs if needs[name] <= flags] + ["portable"]


def test_the_fastest_is_the_default():
    assert (
        run_script("print(hl.get_backend())", env={"HASHLAYER_BACKEND": None}) == hl.backends()[0]
    )


def test_set_backend_takes_any_case_and_auto(backend):
    hl.set_backend("Auto")
    assert hl.get_backend() == hl.backends()[0]
    hl.set_backend(backend.upper())
    assert hl.get_backend() == backend


def test_unknown_backend_raises_and_changes_nothing(backend):
    with pytest.raises(ValueError, match=r"'sse9', which is not a back end.*'portable'"):
        hl.set_backend("sse9")
    assert hl.get_backend() == backend


def test_the_variable_chooses():
    assert (
        run_script("print(hl.get_backend())", env={"HASHLAYER_BACKEND": "portable"}) == "portable"
    )
    done = run_python("-c", "import hashlayer", env={"HASHLAYER_BACKEND": "sse9"}, check=False)
    assert "ValueError: HASHLAYER_BACKEND names 'sse9'" in done.stderr


@pytest.mark.heavy
@pytest.mark.memory  # the emulator cannot map the sanitizers' shadow memory
def test_an_older_cpu_runs_the_same_binary_and_refuses_what_it_lacks():
    if platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"):
        pytest.skip("needs qemu-x86_64")
    script = """if True:
        import numpy as np, hashlayer as hl
        x = np.arange(99.0)
        print(hl.backends(), (hl.uniform_hash(x) == hl.reference.uniform_hash(x)).all())
        hl.set_backend("avx2")"""
    command = ["qemu-x86_64", "-cpu", "Nehalem", sys.executable, "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert done.stdout.strip() == "['portable'] True"
    assert "'avx2', which this CPU cannot run" in done.stderr
