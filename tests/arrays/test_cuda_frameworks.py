"""Real PyTorch, CuPy and JAX arrays on a real GPU."""

import numpy as np
import pytest

import hashlayer as hl
from hashlayer.reference import uniform_hash as expected
from support import VIEWS, assert_same_bits, gpu, random_bits

pytestmark = pytest.mark.gpu
both_dtypes = pytest.mark.parametrize("dtype", ["float32", "float64"])
STALL = 400_000_000  # cycles: about 0.2 s


def framework(name):
    if gpu.is_standin():
        pytest.skip(f"{name} on CUDA needs a real GPU, not the stand-in driver")
    return pytest.importorskip(name)


@pytest.fixture
def torch():
    module = framework("torch")
    if not module.cuda.is_available():
        pytest.skip("this PyTorch was built without CUDA")
    return module


@pytest.fixture
def cupy():
    return framework("cupy")


@pytest.fixture
def jax(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    module = framework("jax")
    if module.default_backend() != "gpu":
        pytest.skip("this JAX has no GPU back end")
    return module


@both_dtypes
def test_torch_views(torch, dtype):
    whole = torch.from_numpy(random_bits((6, 8, 10), dtype)).cuda().requires_grad_()
    for x in (whole, whole.view(-1)[1:], whole.permute(2, 0, 1), whole[::2, :, 3], whole[:0]):
        result = hl.uniform_hash(x)
        assert type(result) is torch.Tensor and result.device == x.device
        assert_same_bits(result.cpu().numpy(), expected(x.detach().cpu().numpy()))
        out = torch.empty(*x.shape, 2, dtype=x.dtype, device="cuda")[..., 1]
        assert torch.equal(hl.uniform_hash(x, out=out), result)


def test_torch_work_joins_the_current_stream_without_waiting(torch):
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        x = torch.zeros(1000, device="cuda")
        hl.uniform_hash(x.fill_(1))  # loads the kernels, and fills the allocator's cache
        torch.cuda._sleep(STALL)
        result = hl.uniform_hash(x.fill_(2))
        assert not stream.query()
        assert_same_bits(result.cpu().numpy(), expected(np.full(1000, 2, "f4")))


def test_torch_graph_capture(torch):
    import hashlayer.torch

    x, graph, layer = torch.zeros(1000, device="cuda"), torch.cuda.CUDAGraph(), hl.UniformHash()
    hl.uniform_hash(x)
    with torch.cuda.graph(graph):
        result, zeros = hashlayer.torch.uniform_hash(layer(x)), layer.backward(x)
    x.fill_(3)
    zeros.fill_(3)
    graph.replay()
    assert_same_bits(result.cpu().numpy(), expected(expected(np.full(1000, 3, "f4"))))
    assert not zeros.any()


def test_torch_operator(torch):
    import hashlayer.torch

    x = torch.randn(4, 5, device="cuda", requires_grad=True)
    torch.library.opcheck(torch.ops.hashlayer.uniform_hash, (x,))
    compiled = torch.compile(hashlayer.torch.UniformHash(), fullgraph=True, backend="aot_eager")
    assert_same_bits(compiled(x).detach().cpu().numpy(), expected(x.detach().cpu().numpy()))


def test_torch_tensor_on_a_gpu_that_is_not_current(torch):
    gpu.need_devices(2)
    result = hl.uniform_hash(torch.ones(5, device="cuda:1"))
    assert (result.device.index, torch.cuda.current_device()) == (1, 0)
    assert_same_bits(result.cpu().numpy(), expected(np.ones(5, "f4")))


@both_dtypes
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_cupy_views(cupy, dtype, view):
    x = random_bits((6, 8, 10), dtype)
    result, out = hl.uniform_hash(view(cupy.asarray(x))), view(cupy.zeros(x.shape, dtype))
    assert type(result) is cupy.ndarray
    assert_same_bits(result.get(), expected(view(x)))
    assert_same_bits(hl.uniform_hash(result, out=out).get(), expected(expected(view(x))))


def test_cupy_work_joins_the_current_stream_without_waiting(cupy):
    stream = gpu.Stream()
    with cupy.cuda.ExternalStream(stream.handle.value):
        x = cupy.ones(1000)
        x += 1
        hl.uniform_hash(x)
        stream.stall()
        x += 1
        result = hl.uniform_hash(x)
        assert stream.is_busy()
        assert_same_bits(result.get(), expected(np.full(1000, 3.0)))


def test_cupy_graph_capture(cupy):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.zeros(1000)
        out = hl.uniform_hash(x)
        stream.begin_capture()
        hl.uniform_hash(x, out=out)
        graph = stream.end_capture()
        x.fill(3)
        graph.launch(stream)
        assert_same_bits(out.get(), expected(np.full(1000, 3.0)))


def test_jax_array_stays_on_its_gpu(jax):
    x = jax.numpy.arange(1_000_000, dtype="float32").reshape(1000, 1000) + 1
    result = hl.uniform_hash(x)
    assert isinstance(result, jax.Array) and result.devices() == x.devices()
    assert_same_bits(np.asarray(result)[::100], expected(np.asarray(x)[::100]))


def test_frameworks_take_a_device_array_with_no_copy(torch, cupy):
    a = hl.DeviceArray(np.zeros(4))
    torch.from_dlpack(a).add_(1)
    cupy.from_dlpack(a)[...] += 1
    cupy.asarray(a)[...] += 1
    assert a.numpy().tolist() == [3] * 4
