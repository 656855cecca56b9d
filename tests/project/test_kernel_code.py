"""What nvcc makes of the kernels, and the benchmark that counts it."""

import functools
import hashlib
import importlib
import importlib.metadata
import re
import runpy

import pytest

import hashlayer as hl
from support import ROOT

NVCC = runpy.run_path(str(ROOT / "cuda/nvcc.py"))

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(not hl.cuda.architectures(), reason="built without CUDA"),
]


@pytest.fixture(scope="module")
def benchmark():
    if not list(importlib.metadata.distributions(name="nvidia-cuda-nvdisasm")):
        pytest.skip("needs nvidia-cuda-nvdisasm")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "tests/benchmarks")
        return importlib.import_module("instructions")


@functools.cache
def listing(benchmark, *flags):
    return benchmark.disassemble(benchmark.compile_cubin(ROOT / "cuda/kernels.cu", 90, *flags))


@pytest.mark.parametrize("architecture", hl.cuda.architectures())
def test_no_kernel_uses_local_memory(architecture, tmp_path):
    if architecture not in NVCC["run_nvcc"]("--list-gpu-code").split():
        pytest.skip(f"this nvcc does not know {architecture}")
    flags = ["--cubin", f"-arch={architecture}", "--resource-usage"]
    printed = NVCC["compile_kernels"](ROOT / "cuda/kernels.cu", tmp_path / "kernels.cubin", *flags)
    frames = dict(re.findall(r"properties for (\w+)\s+(\d+) bytes stack frame", printed))
    assert "hl_uniform_dense_float32" in frames
    assert {name for name, size in frames.items() if size != "0"} == set()


def test_the_switch_moves_additions_off_the_alu_pipe(benchmark):
    shipped, plain = (
        benchmark.measure(listing(benchmark, *flags), benchmark.dense(4))["ALU"]
        for flags in ([], ["-DHL_MULTIPLY_ADD=0"])
    )
    assert shipped < 0.75 * plain


def test_the_benchmark_follows_every_kernel_to_its_results(benchmark):
    code, cases = listing(benchmark), [case for _, case in benchmark.cases()]
    assert {case.kernel for case in cases} == set(re.findall(r"^\.text\.(\w+):", code, re.M))
    for case in cases:
        assert min(case.follow(code).stored) >= benchmark.OUT


@pytest.mark.parametrize("value", [0, 2**32 - 1, 2**32, -(2**63)])
@pytest.mark.parametrize("size", [0, 7, 31, 32, 55])
def test_the_machine_code_that_the_benchmark_follows_stores_md5(benchmark, value, size):
    prefix = bytes(range(65, 65 + size))
    thread = benchmark.ids("md5", value, prefix).follow(listing(benchmark))
    expected = hashlib.md5(prefix + b"%d" % value).digest()
    assert bytes(thread.stored.values()) == benchmark.EACH * expected
