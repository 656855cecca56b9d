"""Arrays that are known only by DLPack or __cuda_array_interface__."""

import sys
import types

import numpy as np
import pytest

import hashlayer as hl
from hashlayer.reference import uniform_hash as expected
from support import VIEWS, assert_same_bits, gpu, random_bits
from support.dlpack import Capsules
from support.gpu import Buffer, DLPackArray, InterfaceArray, Stream
from support.leaks import assert_no_leak

each_producer = pytest.mark.parametrize("producer", gpu.PRODUCERS)


class HostArray:
    """A DLPack producer on the CPU. `spoil` edits the tensor before it is handed over."""

    def __init__(self, array, version=(1, 0), device=1, spoil=None):
        self.array, self.version, self.device, self.spoil = array, version, device, spoil
        self.capsules = Capsules()

    def __dlpack_device__(self):
        return self.device, 0

    def __dlpack__(self, *, stream=None, max_version=None):
        assert stream is None
        address, device = self.array.ctypes.data, self.__dlpack_device__()
        capsule = self.capsules.make(self.array, address - 24, 24, device, self.version)
        for field, value in (self.spoil or {}).items():
            setattr(self.capsules.made[-1].tensor, field, value)
        return capsule


@pytest.mark.parametrize("version", [None, (1, 0), (1, 7)])
@pytest.mark.parametrize("device", [1, 3], ids=["cpu", "pinned"])
def test_host_producer_is_used_in_place_and_released_once(version, device):
    x, out = (HostArray(random_bits((4, 6))[:, ::-2], version, device) for _ in range(2))
    assert hl.uniform_hash(x, out=out) is out
    assert_same_bits(out.array, expected(x.array))
    assert len(x.capsules.deletions) == len(out.capsules.deletions) == 1


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"version": (2, 0)}, BufferError, r"DLPack 2\.0"),
        ({"device": 10}, TypeError, "device type 10 is neither"),
        ({"spoil": {"code": 4, "bits": 16}}, TypeError, "DLPack code 4, 16 bits"),
        ({"spoil": {"lanes": 2}}, TypeError, "2 lanes"),
        ({"spoil": {"ndim": 65}}, ValueError, "65 dimensions"),
        ({"spoil": {"data": None}}, ValueError, "no address"),
    ],
)
def test_bad_tensor_is_refused_and_still_released(options, error, words):
    x = HostArray(np.zeros(3), **options)
    with pytest.raises(error, match=words):
        hl.uniform_hash(x)
    assert len(x.capsules.deletions) == 1


def test_result_goes_through_the_librarys_from_dlpack(monkeypatch):
    library = types.SimpleNamespace(from_dlpack=lambda a: HostArray(np.from_dlpack(a)))
    monkeypatch.setitem(sys.modules, "library", library)
    by_module = type("Array", (HostArray,), {"__module__": "library.arrays"})
    by_namespace = type("Array", (HostArray,), {"__array_namespace__": lambda self: library})
    for cls in (by_module, by_namespace):
        assert_same_bits(hl.uniform_hash(cls(np.ones(3))).array, expected(np.ones(3)))


@pytest.mark.gpu
def test_a_cudf_series_gives_a_device_array(monkeypatch):
    """The imitation has only the interface, and its library's from_dlpack() takes capsules."""
    library = types.SimpleNamespace(from_dlpack=hl._core.from_dlpack)
    monkeypatch.setitem(sys.modules, "cudf", library)
    series = type("Series", (InterfaceArray,), {"__module__": "cudf.core.series"})
    values, ids = np.arange(5.0), np.arange(5)
    hashes, buckets = hl.uniform_hash(series(values)), hl.ids.bucket(series(ids), 100, salt="a")
    assert type(hashes) is type(buckets) is hl.DeviceArray
    assert_same_bits(hashes, expected(values))
    assert buckets.numpy().tolist() == [hl.reference.ids.bucket(i, 100, salt="a") for i in range(5)]


@pytest.mark.gpu
def test_a_producer_that_refuses_streams_as_tensorflow_does():
    class EagerTensor(DLPackArray):
        def __dlpack__(self, *, stream=None, max_version=None):
            if stream is not None:
                raise RuntimeError("a stream is not supported")
            self.buffer.stream.run("cuStreamSynchronize")
            return super().__dlpack__(stream=-1)

    x = EagerTensor(np.zeros(100))
    x.buffer.fill_late(0x3F)
    assert_same_bits(hl.uniform_hash(x), expected(x.host))


@pytest.mark.gpu
@pytest.mark.sanitizer
@each_producer
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_any_view_is_read_and_written(producer, dtype, view):
    x = random_bits((6, 8, 10), dtype)
    result = hl.uniform_hash(producer(x, view))
    assert type(result) is hl.DeviceArray
    assert_same_bits(result.numpy(), expected(view(x)))

    out, whole = producer(np.zeros_like(x), view), np.zeros_like(x)
    view(whole)[...] = expected(view(x))
    assert hl.uniform_hash(producer(view(x)), out=out) is out
    assert_same_bits(out.buffer.read(), whole)


@pytest.mark.gpu
@each_producer
def test_work_follows_the_producers_stream(producer):
    x, out = producer(np.zeros(100)), producer(np.zeros(100))
    x.buffer.fill_late(0x3F)
    assert_same_bits(hl.uniform_hash(x).numpy(), expected(x.host))
    out.buffer.fill_late(0x11)
    assert_same_bits(hl.uniform_hash(x, out=out).read(), expected(x.host))


@pytest.mark.gpu
def test_the_race_is_lost_when_the_stream_is_ignored():
    gpu.standin()  # a GPU may put both streams on one hardware queue, and so order them by luck
    x = InterfaceArray(np.zeros(100))
    silent = types.SimpleNamespace(
        __cuda_array_interface__=x.__cuda_array_interface__ | {"stream": None}
    )
    out = hl.uniform_hash(silent)
    x.buffer.fill_late(0x3F)
    assert_same_bits(hl.uniform_hash(silent, out=out).numpy(), expected(np.zeros(100)))


@pytest.mark.gpu
@each_producer
def test_producer_may_reuse_its_memory_at_once(producer):
    x = producer(np.ones(100))
    result = hl.uniform_hash(x)
    x.buffer.fill_late(0)
    x.read()
    assert_same_bits(result.numpy(), expected(np.ones(100)))


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("source", "target"),
    [
        (lambda a: a, lambda a: a),
        (lambda a: a[1:], lambda a: a[:-1]),
        (lambda a: a[:-1], lambda a: a[1:]),
        (lambda a: a, lambda a: a.T),
        (lambda a: a[:, ::2], lambda a: a[:, 1::2]),
    ],
)
def test_out_may_overlap_the_input(source, target):
    buffer = Buffer(random_bits((60, 60)))
    out = hl.uniform_hash(InterfaceArray(buffer, source), out=InterfaceArray(buffer, target))
    assert_same_bits(out.read(), expected(source(buffer.host)))


@pytest.mark.gpu
@pytest.mark.parametrize(
    "producer", [*gpu.PRODUCERS, type("Managed", (DLPackArray,), {"device_type": 13})]
)
def test_array_on_a_gpu_that_is_not_current(producer):
    gpu.need_devices(2)
    x = producer(Buffer(np.ones(5), Stream(1)))
    with gpu.context(0):
        result = hl.uniform_hash(x, device="cuda")
    assert result.device == "cuda:1"
    assert_same_bits(result.numpy(), expected(np.ones(5)))


@pytest.mark.gpu
@pytest.mark.parametrize("producer", [InterfaceArray, DLPackArray])
def test_read_only_out_is_refused(producer):
    x = producer(np.ones(3), read_only=True)
    with pytest.raises(ValueError, match="read-only"):
        hl.uniform_hash(x, out=x)
    assert (x.read() == 1).all()


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"stream": 0}, ValueError, "forbids stream 0"),
        ({"mask": 1}, TypeError, "mask"),
        ({"typestr": ">f8"}, TypeError, "not >f8"),
        ({"typestr": "<i8"}, TypeError, "not int64"),
        ({"strides": (4,)}, ValueError, "aligned"),
        ({"strides": (8, 8)}, ValueError, "cannot have strides"),
        ({"shape": (-1,)}, ValueError, "negative"),
        ({"shape": (2**40, 2**40 + 1)}, ValueError, r"below 2\^63"),
        ({"data": (4096, False)}, ValueError, "does not know its address"),
        ({"shape": (2,) * 17, "strides": (0, 8) * 8 + (0,)}, ValueError, "16 dimensions"),
    ],
)
def test_bad_interface_is_refused(change, error, words):
    x = InterfaceArray(np.zeros(20))
    spoilt = types.SimpleNamespace(__cuda_array_interface__=x.__cuda_array_interface__ | change)
    with pytest.raises(error, match=words):
        hl.uniform_hash(spoilt)


@pytest.mark.gpu
@pytest.mark.memory
def test_nothing_leaks():
    x, wrong = InterfaceArray(np.zeros(4)), InterfaceArray(np.zeros(5))
    assert_no_leak(lambda: hl.uniform_hash(x).numpy(), x, x.host.dtype)
    assert_no_leak(lambda: hl.uniform_hash(x, out=wrong), x, wrong, raises=ValueError)
