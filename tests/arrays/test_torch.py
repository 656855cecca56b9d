"""Real PyTorch, on the CPU."""

import numpy as np
import pytest

import hashlayer as hl
from hashlayer.reference import uniform_hash as expected
from support import assert_same_bits, gpu, random_bits
from support.leaks import assert_no_leak

pytestmark = pytest.mark.heavy


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("requires_grad", [False, True])
def test_tensors_give_tensors(torch, dtype, requires_grad):
    a = torch.from_numpy(random_bits((6, 8), dtype)).requires_grad_(requires_grad)
    layer = hl.UniformHash(dtype)
    for x in (a, a.T, a[1:, ::3], a.view(-1)[1:], a[0, 0], a[:0], a[0].expand(3, 8)):
        for result in (hl.uniform_hash(x, device=x.device), layer(x)):
            assert type(result) is torch.Tensor and not result.requires_grad
            assert_same_bits(result.numpy(), expected(x.detach().numpy()))
        assert torch.equal(layer.backward(x), torch.zeros_like(x))


def test_tensors_are_used_in_place_and_stay_resizable(torch):
    x = torch.ones(4, 4)
    out = x.T
    assert np.shares_memory(hl._arrays.borrow(x), np.from_dlpack(x))
    assert hl.uniform_hash(out, out=out) is out
    assert x[3, 1].item() == expected(np.float32(1))
    assert x.untyped_storage().resizable()


def test_lazy_negation_is_resolved(torch):
    x = torch.tensor([1 + 2j]).conj().imag
    assert x.is_neg()
    assert_same_bits(hl.uniform_hash(x).numpy(), expected(np.float32([-2])))
    with pytest.raises(ValueError, match="negated"):
        hl.uniform_hash(torch.ones(1), out=x)


def test_autograd_sees_a_write_to_out(torch):
    w, x = torch.ones(3, requires_grad=True), torch.ones(3)
    with pytest.raises(ValueError, match="out requires grad"):
        hl.uniform_hash(x, out=w)
    loss = (w * x).sum()
    hl.uniform_hash(x, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        assert torch.equal(hl.uniform_hash(torch.ones(3), out=torch.empty(3)), x)


def test_what_cannot_be_hashed(torch):
    for x, words in [
        (torch.ones(2, dtype=torch.bfloat16), "bfloat16 is not supported"),
        (torch.ones(2, dtype=torch.float16), "not float16"),
        (torch.ones(2, dtype=torch.int64), "not int64"),
        (torch.ones(2).to_sparse(), "dense"),
        (torch.ones(2, device="meta"), "not on meta"),
        (torch._subclasses.FakeTensorMode().from_tensor(torch.ones(2)), "no memory of its own"),
    ]:
        with pytest.raises(TypeError, match=words):
            hl.uniform_hash(x)


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace.*deprecated")
def test_a_trace_takes_the_operator_and_refuses_the_function(torch):
    x = torch.randn(3)
    traced = torch.jit.trace(hl.torch.UniformHash(), torch.ones(3))
    assert_same_bits(traced(x).numpy(), expected(x.numpy()))
    with pytest.raises(TypeError, match=r"cannot record this call: use hashlayer\.torch"):
        torch.jit.trace(lambda x: hl.uniform_hash(x), x)


def test_transforms_are_sent_to_the_operator(torch):
    x = torch.randn(3, 2)
    for transform in (torch.vmap, torch.func.grad, torch.func.functionalize):
        with pytest.raises(TypeError, match=r"transforms: use hashlayer\.torch"):
            transform(lambda x: hl.uniform_hash(x).sum())(x)
    gradient = torch.func.grad(lambda x: (x * hl.torch.uniform_hash(x.detach())).sum())(x)
    assert_same_bits(gradient.numpy(), expected(x.numpy()))


def test_result_ignores_the_default_device_and_keeps_the_memory_format(torch):
    x = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    with torch.device("meta"), torch.autocast("cpu"):
        result = hl.uniform_hash(torch.nn.Parameter(x))
    assert result.stride() == x.stride()
    assert_same_bits(result.numpy(), expected(x.numpy()))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_operator_passes_opcheck(torch, dtype):
    whole = torch.randn(4, 6, dtype=getattr(torch, dtype))
    assert_same_bits(hl.torch.uniform_hash(whole).numpy(), expected(whole.numpy()))
    for x in (whole.clone().requires_grad_(), whole.T, whole[:, ::2], whole[:0]):
        torch.library.opcheck(torch.ops.hashlayer.uniform_hash, (x,))


def test_module_compiles_whole_and_has_a_zero_gradient(torch):
    module, x = hl.torch.UniformHash(), torch.randn(4, 6, requires_grad=True)
    result = torch.compile(lambda x: module(x) + 0 * x, fullgraph=True, backend="aot_eager")(x)
    assert_same_bits(result.detach().numpy(), expected(x.detach().numpy()))
    for y in (result, module(x)):
        assert torch.equal(torch.autograd.grad(y.sum(), x)[0], torch.zeros(4, 6))


@pytest.mark.filterwarnings("ignore:Dynamo")
@pytest.mark.parametrize("in_place", [False, True])
def test_compile_records_nothing_of_the_adapter(torch, in_place):
    recorded, x = [], torch.randn(4)

    def backend(graph, _inputs):
        recorded.extend(node.name for node in graph.graph.nodes if node.op.startswith("call"))
        return graph

    def function(x):
        y = x + 1
        return hl.uniform_hash(y, out=y if in_place else None) * 2

    torch.compiler.reset()
    result = torch.compile(function, backend=backend)(x)
    assert_same_bits(result.numpy(), expected(x.numpy() + 1) * 2)
    assert len(recorded) == 2, recorded  # the addition and the multiplication


def test_operator_under_vmap(torch):
    x = torch.randn(4, 6)
    assert_same_bits(torch.vmap(hl.torch.uniform_hash, 1)(x).numpy(), expected(x.numpy().T))


@pytest.mark.gpu
def test_adapter_describes_a_cuda_tensor_to_the_kernel(torch, monkeypatch):
    """A CPU build has no CUDA tensors, so these borrow their shape from CPU ones."""
    stream = gpu.Stream()
    hl.uniform_hash(torch.ones(1))
    monkeypatch.setattr(hl._arrays.pytorch, "_current_stream", lambda _: stream.handle.value)

    class OnGpu(torch.Tensor):
        is_cuda = True

        def get_device(self):
            return 0

        def data_ptr(self):
            return self.array.base + self.array.offset

    def on_gpu(view):
        array = gpu.InterfaceArray(gpu.Buffer(random_bits((6, 8)), stream), view)
        tensor = torch.from_numpy(array.host).as_subclass(OnGpu)
        tensor.array = array
        return tensor

    x, out = on_gpu(lambda a: a[1:5, ::2]), on_gpu(lambda a: a.T[3:7, :4])
    stream.stall()
    hl.uniform_hash(x, out=out)
    assert stream.is_busy()
    assert_same_bits(out.array.read(), expected(x.array.host))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_an_operation_may_take_several_inputs_of_half_precision(torch, dtype, device):
    first, second = torch.randn(2, 3, 5).to(getattr(torch, dtype))

    def copy_second(_first, source, target):
        middle = hl._arrays.empty(source.shape, source.dtype, device)
        hl._core.copy(source, middle)
        hl._core.copy(middle, target)

    result = hl._arrays.apply(copy_second, (first.T, second.T), bfloat16=True)
    assert result.dtype == second.dtype and torch.equal(result, second.T)


@pytest.mark.parametrize("layer", [hl.UniformHash, lambda: hl.RandomProjection(3)])
def test_a_layer_borrows_a_tensor_once(torch, monkeypatch, layer):
    layer, borrowed = layer(), []
    x = torch.ones(2, dtype=torch.float32 if isinstance(layer, hl.UniformHash) else torch.int64)
    kind = hl._arrays.kind_of(x)
    borrow = kind.borrow
    monkeypatch.setattr(kind, "borrow", lambda x: borrowed.append(x) or borrow(x))
    assert isinstance(layer(x), torch.Tensor) and len(borrowed) == 1


@pytest.mark.memory
def test_nothing_leaks(torch):
    x, wrong = torch.ones(4), torch.ones(5)
    assert_no_leak(lambda: hl.uniform_hash(x), x)
    assert_no_leak(lambda: hl.uniform_hash(x, out=wrong), x, wrong, raises=ValueError)
