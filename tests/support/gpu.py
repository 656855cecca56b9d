"""The CUDA driver through ctypes, and test arrays that follow the exchange protocols.

They work alike on a GPU and on the stand-in, and use nothing of hashlayer.
"""

import contextlib
import ctypes
import functools
import gc
from ctypes import byref, c_int, c_long, c_size_t, c_uint64, c_void_p

import numpy as np
import pytest

from support.dlpack import Capsules

LEGACY = 1


@functools.cache
def driver():
    return ctypes.CDLL("libcuda.so.1")


def is_standin():
    return hasattr(driver(), "standin_fail")


def standin():
    """The stand-in's controls. On a real driver the test is skipped."""
    if not is_standin():
        pytest.skip("needs the stand-in driver's fault injection, bookkeeping or timing")
    driver().standin_calls.restype = driver().standin_resources.restype = c_long
    return driver()


def call(name, *arguments):
    result = getattr(driver(), name)(*arguments)
    assert result == 0, f"{name} gave {result}"


def create(name, *arguments):
    """Calls a function whose first parameter receives a handle."""
    handle = c_void_p()
    call(name, byref(handle), *arguments)
    return handle


def need_devices(wanted):
    count = c_int()
    call("cuInit", 0)
    call("cuDeviceGetCount", byref(count))
    if count.value < wanted:
        pytest.skip(f"needs {wanted} GPUs, and there are {count.value}")


def counts_around_waves():
    """Item counts at which a thread gets a second item, and at which the grid grows."""
    multiprocessors = c_int()
    call("cuInit", 0)
    call("cuDeviceGetAttribute", byref(multiprocessors), 16, 0)
    wave = 1024 * multiprocessors.value
    return [waves * wave + extra for waves in (1, 2, 32) for extra in (-1, 0, 1)]


@contextlib.contextmanager
def context(device=0):
    call("cuInit", 0)
    call("cuCtxPushCurrent_v2", create("cuDevicePrimaryCtxRetain", device))
    try:
        yield
    finally:
        create("cuCtxPopCurrent_v2")


class Stream:
    """A stream that does not take turns with the legacy one."""

    def __init__(self, device=0):
        self.device = device
        with context(device):
            self.handle = create("cuStreamCreate", 1)

    def run(self, name, *arguments):
        with context(self.device):
            call(name, *arguments, self.handle)

    def stall(self):
        """Holds the stream for long enough that whoever does not wait for it comes too early."""
        if not is_standin():  # a collection during the stall could outlast it, or wait for it
            gc.collect()
        with context(self.device):
            call("cuLaunchHostFunc", self.handle, ctypes.CDLL(None).usleep, c_void_p(200_000))

    def is_busy(self):
        with context(self.device):
            return driver().cuStreamQuery(self.handle) != 0

    def hold_up(self, other):
        with context(self.device):
            event = create("cuEventCreate", 2)
            call("cuEventRecord", event, self.handle)
            call("cuStreamWaitEvent", c_void_p(other), event, 0)
            call("cuEventDestroy_v2", event)

    @contextlib.contextmanager
    def capture(self):
        """Yields a function that replays what the body queued."""
        graph, instance = c_void_p(), c_void_p()
        gc.collect()  # a Buffer that was collected in the body would spoil the capture
        with context(self.device):
            call("cuStreamBeginCapture_v2", self.handle, 0)
            try:
                yield lambda: self.run("cuGraphLaunch", instance)
            finally:
                call("cuStreamEndCapture", self.handle, byref(graph))
            call("cuGraphInstantiateWithFlags", byref(instance), graph, c_uint64(0))


class Buffer:
    """GPU memory that mirrors the C-ordered array `host`, and is written on `stream`."""

    def __init__(self, host, stream=None):
        self.host, self.stream = np.array(host, order="C"), stream or Stream()
        self.size, self.address = c_size_t(self.host.nbytes), c_void_p()
        if self.host.size:
            with context(self.stream.device):
                self.address = create("cuMemAlloc_v2", self.size)
            self.stream.run("cuMemcpyHtoDAsync_v2", self.address, self.host.ctypes, self.size)
            self.stream.run("cuStreamSynchronize")

    def fill_late(self, byte):
        """Queues a write that has not yet happened when this returns."""
        self.stream.stall()
        self.stream.run("cuMemsetD8Async", self.address, byte, self.size)
        self.host.view(np.uint8)[...] = byte

    def read(self):
        result = np.empty_like(self.host)
        if result.size:
            self.stream.run("cuMemcpyDtoHAsync_v2", result.ctypes, self.address, self.size)
            self.stream.run("cuStreamSynchronize")
        return result

    def __del__(self):
        if self.address:
            with context(self.stream.device):
                call("cuStreamSynchronize", self.stream.handle)
                call("cuMemFree_v2", self.address)


class _View:
    """The entries of `buffer` that `select` picks from its mirror."""

    def __init__(self, buffer, select=lambda a: a, *, read_only=False):
        self.buffer = buffer if isinstance(buffer, Buffer) else Buffer(buffer)
        self.select, self.read_only = select, read_only
        self.host = select(self.buffer.host)
        self.base = self.buffer.address.value or 0
        self.offset = self.host.ctypes.data - self.buffer.host.ctypes.data if self.host.size else 0

    def read(self):
        return self.select(self.buffer.read())


class InterfaceArray(_View):
    """A producer of __cuda_array_interface__, version 3."""

    @property
    def __cuda_array_interface__(self):
        return {
            "version": 3,
            "shape": self.host.shape,
            "strides": None if self.host.flags.c_contiguous else self.host.strides,
            "typestr": self.host.dtype.str,
            "data": (self.base + self.offset, self.read_only),
            "stream": self.buffer.stream.handle.value,
        }


class DLPackArray(_View):
    """A producer of DLPack 1."""

    device_type = 2

    @functools.cached_property
    def capsules(self):
        return Capsules()

    def __dlpack_device__(self):
        return self.device_type, self.buffer.stream.device if self.device_type == 2 else 0

    def __dlpack__(self, *, stream=None, max_version=None):
        assert stream != 0
        if stream != -1:
            self.buffer.stream.hold_up(stream or LEGACY)
        device, version = self.__dlpack_device__(), max_version and (1, 0)
        return self.capsules.make(
            self.host, self.base, self.offset, device, version, self.read_only
        )


class LegacyDLPackArray(DLPackArray):
    """A producer from before DLPack 1, which knows no max_version."""

    def __dlpack__(self, *, stream=None):
        return super().__dlpack__(stream=stream)


PRODUCERS = [InterfaceArray, DLPackArray, LegacyDLPackArray]
