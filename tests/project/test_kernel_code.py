"""What nvcc makes of the kernels."""

import importlib.metadata
import re
import runpy

import pytest

import hashlayer as hl
from support import ROOT, run_python

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(not hl.cuda.architectures(), reason="built without CUDA"),
]


def test_no_kernel_uses_local_memory(tmp_path):
    compile_kernels = runpy.run_path(str(ROOT / "cuda/nvcc.py"))["compile_kernels"]
    flags = ["--cubin", "-arch=sm_90", "--resource-usage"]
    printed = compile_kernels(ROOT / "cuda/kernels.cu", tmp_path / "kernels.cubin", *flags)
    frames = dict(re.findall(r"properties for (\w+)\s+(\d+) bytes stack frame", printed))
    assert "hl_uniform_dense_float32" in frames
    assert {name for name, size in frames.items() if size != "0"} == set()


def test_the_switch_moves_additions_off_the_alu_pipe():
    if not list(importlib.metadata.distributions(name="nvidia-cuda-nvdisasm")):
        pytest.skip("needs nvidia-cuda-nvdisasm")
    printed = run_python(ROOT / "tests/benchmarks/instructions.py", timeout=300).stdout
    on_alu = dict(re.findall(r"(\S+) +float32 .* (\d+) on the ALU pipe", printed))
    assert int(on_alu["multiply-add"]) < 0.75 * int(on_alu["plain"])
