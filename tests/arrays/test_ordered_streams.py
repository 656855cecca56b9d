"""The path that joins a library's stream and never waits, through CuPy's adapter.

CuPy needs a GPU, so the library here is an imitation of the little of it that the adapter uses.
test_cuda_frameworks.py has the real one.
"""

import contextlib
import sys
import types

import numpy as np
import pytest

import hashlayer as hl
from hashlayer.reference import uniform_hash as expected
from support import assert_same_bits
from support.gpu import Buffer, InterfaceArray, Stream

pytestmark = pytest.mark.gpu


@pytest.fixture
def library(monkeypatch):
    stream = Stream()

    class Array(InterfaceArray):
        device = type("Device", (contextlib.nullcontext,), {"id": 0})()
        dtype = np.dtype("float64")

    def array(values, on=stream):
        return Array(Buffer(np.asarray(values, "float64"), on))

    pool = [array(np.full(8, 9)) for _ in range(2)]  # as a caching allocator has
    module = types.SimpleNamespace(
        ndarray=Array, array=array, stream=stream, empty_like=lambda x, dtype: pool.pop()
    )
    monkeypatch.setitem(sys.modules, "cupy", module)
    monkeypatch.delitem(sys.modules, "hashlayer._arrays.cupy", raising=False)
    yield module
    sys.modules.pop("hashlayer._arrays.cupy", None)


def test_work_joins_the_stream_and_the_host_does_not_wait(library):
    x = library.array(np.zeros(8))
    x.buffer.fill_late(0x3F)
    result, zeros = hl.uniform_hash(x), hl.UniformHash("float64").backward(x)
    assert library.stream.is_busy()
    assert type(result) is library.ndarray
    assert_same_bits(result.read(), expected(x.host))
    assert not zeros.read().any()


def test_a_graph_captures_the_call(library):
    x = library.array(np.zeros(8))
    with library.stream.capture() as replay:
        result = hl.UniformHash("float64")(x)
    assert (result.read() == 9).all()
    x.buffer.fill_late(0x3F)
    replay()
    assert_same_bits(result.read(), expected(x.host))


def test_an_input_on_another_stream_is_waited_for(library):
    x, out = library.array(np.zeros(8), Stream()), library.array(np.zeros(8))
    x.buffer.fill_late(0x3F)
    hl.uniform_hash(x, out=out)
    assert not library.stream.is_busy()
    assert_same_bits(out.read(), expected(x.host))
