import ctypes
import gc
import threading

import numpy as np
import pytest

import hashlayer as hl
from support import VIEWS, assert_same_bits, gpu, random_bits
from support.dlpack import look_inside
from support.leaks import assert_no_leak

pytestmark = pytest.mark.gpu


class Exporter:
    """Shows only DLPack, with fixed arguments."""

    def __init__(self, array, **options):
        self.array, self.options = array, options

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **_):
        return self.array.__dlpack__(**self.options)


@pytest.mark.sanitizer
@pytest.mark.parametrize("dtype", ["u1", "f2", "i4", "f8"])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_constructor_copies_from_host_and_gpu(dtype, view):
    x = random_bits((6, 8, 10), dtype)
    assert_same_bits(hl.DeviceArray(view(x)).numpy(), view(x))
    assert_same_bits(np.asarray(hl.DeviceArray(gpu.InterfaceArray(x, view))), view(x))


def test_attributes():
    a = hl.DeviceArray(np.zeros((2, 3), ">f4"), device="cuda:0")
    assert (a.shape, a.strides, a.ndim, a.size, a.nbytes) == ((2, 3), (12, 4), 2, 6, 24)
    assert (a.dtype, a.device, a.writable, len(a)) == (np.float32, "cuda:0", True, 2)
    assert repr(a) == "<DeviceArray (2, 3) float32 on cuda:0>"


def test_what_cannot_be_done():
    with pytest.raises(TypeError, match="bools, integers or floats, not <U1"):
        hl.DeviceArray(["a"])
    with pytest.raises(ValueError, match="needs a GPU"):
        hl.DeviceArray([1.0], "cpu")
    with pytest.raises(TypeError, match="no len"):
        len(hl.DeviceArray(1.0))
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(hl.DeviceArray([1.0]), copy=False)
    with pytest.raises(TypeError, match="not safe"):
        object.__new__(hl.DeviceArray)


@pytest.mark.parametrize("versioned", [False, True])
def test_exports_both_kinds_of_capsule(versioned):
    a = hl.DeviceArray(np.ones((2, 3)))
    options = {"max_version": (1, 3) if versioned else None, "stream": 1}
    capsule = a.__dlpack__(**options)
    managed = look_inside(capsule, versioned)
    t = managed.tensor
    assert (t.device_type, t.device_id) == a.__dlpack_device__() == (2, 0)
    assert (t.code, t.bits, t.lanes, t.shape[:2], t.strides[:2]) == (2, 64, 1, [2, 3], [3, 1])
    assert t.data + t.byte_offset == a.__cuda_array_interface__["data"][0]
    assert not versioned or (managed.major, managed.flags) == (1, 0)
    hl.uniform_hash(a, out=Exporter(a, **options))
    assert_same_bits(a.numpy(), hl.reference.uniform_hash(np.ones((2, 3))))


def test_exports_copies():
    a = hl.DeviceArray(np.arange(3, dtype="i2"))
    capsule = a.__dlpack__(max_version=(1, 0), copy=True)
    assert look_inside(capsule, True).flags == 2
    assert look_inside(capsule, True).tensor.data != a.__cuda_array_interface__["data"][0]
    assert np.from_dlpack(Exporter(a, dl_device=(1, 0))).tolist() == [0, 1, 2]


def test_read_only_arrays_are_never_exported_writable():
    a = hl.DeviceArray([1.0])._read_only()
    address, read_only = a.__cuda_array_interface__["data"]
    versioned, legacy = a.__dlpack__(max_version=(1, 0)), a.__dlpack__()
    assert read_only and look_inside(versioned, True).flags == 1
    assert look_inside(legacy, False).tensor.data != address
    with pytest.raises(BufferError, match="read-only"):
        a.__dlpack__(copy=False)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"stream": 0}, ValueError),
        ({"stream": "1"}, TypeError),
        ({"max_version": 1}, TypeError),
        ({"dl_device": (2, 5)}, BufferError),
        ({"dl_device": (1, 0), "copy": False}, BufferError),
    ],
)
def test_bad_export_arguments(options, error):
    with pytest.raises(error):
        hl.DeviceArray([1.0]).__dlpack__(**options)


def write_late(array, capsule=None):
    """Zeroes the array as a consumer would, on a stream that we know nothing of."""
    if capsule is None:
        address = array.__cuda_array_interface__["data"][0]
    else:
        address = look_inside(capsule, True).tensor.data
    stream, address = gpu.Stream(), ctypes.c_void_p(address)
    stream.stall()
    stream.run("cuMemsetD8Async", address, 0, ctypes.c_size_t(array.nbytes))
    return stream


def test_reading_and_freeing_wait_for_a_consumers_work():
    a = hl.DeviceArray(np.ones(9))
    write_late(a)
    assert not a.numpy().any()
    stream = write_late(a)
    del a
    assert not stream.is_busy()


def export(array):
    return array.__dlpack__(max_version=(1, 0))


def synchronisations(call):
    gc.collect()
    before = gpu.standin().standin_calls(b"cuCtxSynchronize")
    call()
    return gpu.standin().standin_calls(b"cuCtxSynchronize") - before


@pytest.mark.parametrize("view", [lambda a: a, hl.DeviceArray._read_only], ids=["own", "view"])
def test_synchronising_stops_one_use_after_the_last_export_has_gone(view):
    a = hl.DeviceArray(np.ones(9))
    capsules = [export(view(a)), export(view(a))]
    for expected in ([1, 1], [1, 0]):
        capsules.pop()
        assert [synchronisations(a.numpy), synchronisations(a.numpy)] == expected
    capsules.append(export(a))
    assert synchronisations(view(a).numpy) == 1


def test_work_that_outlives_its_export_is_waited_for():
    a, b = hl.DeviceArray(np.ones(9)), hl.DeviceArray(np.ones(9))
    write_late(a, export(a))
    assert not a.numpy().any()
    stream = write_late(b, export(b))
    del b
    assert not stream.is_busy()


def test_a_failed_wait_for_consumers_is_made_again():
    a = hl.DeviceArray(np.ones(9))
    write_late(a, export(a))
    gc.collect()
    gpu.standin().standin_fail(b"cuCtxSynchronize", 900, ctypes.c_long(0))
    with pytest.raises(hl.DeviceError, match="cuCtxSynchronize"):
        a.numpy()
    assert not a.numpy().any()


def test_an_array_whose_consumers_were_waited_for_is_freed_without_synchronising():
    arrays = [hl.DeviceArray(np.ones(9))]
    export(arrays[0])
    arrays[0].numpy()
    assert synchronisations(arrays.clear) == 0


def test_the_interface_is_an_export_that_never_ends():
    a = hl.DeviceArray(np.ones(9))
    assert a.__cuda_array_interface__
    export(a)
    assert [synchronisations(a.numpy) for _ in range(3)] == [1, 1, 1]


def test_an_array_may_be_dropped_during_a_capture():
    a, buffer = hl.DeviceArray(np.ones(9)), gpu.Buffer(np.ones(9))
    with buffer.stream.capture() as replay:
        del a
        buffer.stream.run("cuMemsetD8Async", buffer.address, 0, buffer.size)
    replay()
    assert not buffer.read().any()


def test_exported_memory_is_not_freed_if_its_consumers_cannot_be_waited_for():
    driver, a = gpu.standin(), hl.DeviceArray(np.ones(9))
    stream = write_late(a)
    gc.collect()
    before = driver.standin_resources()
    driver.standin_fail(b"cuCtxSynchronize", 900, ctypes.c_long(0))
    del a
    assert driver.standin_resources() == before
    stream.run("cuStreamSynchronize")


def test_capsule_keeps_the_memory_until_its_deleter_runs_on_another_thread():
    driver = gpu.standin()
    gc.collect()
    before = driver.standin_resources()
    hl.DeviceArray([1.0]).__dlpack__()  # never consumed
    capsule = hl.DeviceArray([1.0]).__dlpack__()
    managed, used = look_inside(capsule, False), b"used_dltensor"
    ctypes.pythonapi.PyCapsule_SetName(ctypes.py_object(capsule), used)
    del capsule
    assert driver.standin_resources() == before + 1
    thread = threading.Thread(target=managed.deleter, args=(ctypes.addressof(managed),))
    thread.start()
    thread.join()
    assert driver.standin_resources() == before


@pytest.mark.memory
def test_nothing_leaks():
    a = hl.DeviceArray(np.ones(3))
    for call in (
        lambda: hl.DeviceArray(Exporter(a, max_version=(1, 0))),
        lambda: hl.uniform_hash(a, device="cpu"),
        lambda: (a.__dlpack__(copy=True), a.__cuda_array_interface__, repr(a), a._read_only()),
    ):
        assert_no_leak(call, a, a.dtype)
    assert_no_leak(lambda: a.__dlpack__(dl_device=(9, 9)), a, raises=BufferError)
