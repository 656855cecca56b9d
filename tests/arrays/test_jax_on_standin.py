"""JAX's adapter on GPU arrays, with an imitation of the little of JAX that it uses.

test_jax.py has the real library on the CPU, and test_cuda_frameworks.py has it on a GPU.
"""

import ctypes
import gc
import sys
import types

import numpy as np
import pytest

import hashlayer as hl
from support import assert_same_bits, gpu, random_bits
from support.dlpack import look_inside

pytestmark = pytest.mark.gpu


class Imported:
    """What from_dlpack() returns. It holds the capsule, and copies on a stream of its own."""

    def __init__(self, array):
        self.capsule, self.stream = array.__dlpack__(), gpu.Stream()
        self.values = np.zeros(array.shape, array.dtype)

    def copy(self):
        address, size = look_inside(self.capsule, False).tensor.data, self.values.nbytes
        if size:
            arguments = self.values.ctypes, ctypes.c_void_p(address), ctypes.c_size_t(size)
            self.stream.run("cuMemcpyDtoHAsync_v2", *arguments)
        return self

    def block_until_ready(self):
        self.stream.run("cuStreamSynchronize")
        self.stream.run("cuStreamDestroy_v2")
        return self.values


@pytest.fixture
def jax(monkeypatch):
    class Array(gpu.LegacyDLPackArray):
        dtype = np.dtype("float32")

        def devices(self):
            return {"the GPU"}

    module = types.SimpleNamespace(
        Array=Array,
        core=types.SimpleNamespace(Tracer=()),
        dtypes=types.SimpleNamespace(canonicalize_dtype=np.dtype),
        dlpack=types.SimpleNamespace(from_dlpack=Imported),
    )
    monkeypatch.setitem(sys.modules, "jax", module)
    monkeypatch.setitem(sys.modules, "jax.dlpack", module.dlpack)
    monkeypatch.delitem(sys.modules, "hashlayer._arrays.jax", raising=False)
    yield module
    sys.modules.pop("hashlayer._arrays.jax", None)


@pytest.mark.parametrize("shape", [(3, 4), (), (0, 2)])
def test_the_result_is_a_finished_copy_and_the_device_is_never_synchronised(jax, shape):
    driver, x = gpu.standin(), jax.Array(random_bits(shape))
    gc.collect()
    before = driver.standin_resources(), driver.standin_calls(b"cuCtxSynchronize")
    result = hl.uniform_hash(x)
    assert (driver.standin_resources(), driver.standin_calls(b"cuCtxSynchronize")) == before
    assert_same_bits(result, hl.reference.uniform_hash(x.host))
