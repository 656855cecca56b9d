"""hashlayer.torch's rand, randn and dropout."""

import types

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import reference
from support import load_vectors

pytestmark = pytest.mark.heavy
DTYPES = ["float32", "float64", "float16", "bfloat16"]
SHAPE = (3, 2, 4, 11)
SAMPLES, PACKED = np.array([9, -(2**62), 4]), np.array([[[0, 1, 0, 1]], [[5, 6, 7, 0]], [[2] * 4]])
INDICES = {
    "none": (),
    "ints": (None, -7, 2**40, 13),
    "samples": (SAMPLES,),
    "narrow integers": (None, np.array([200, 3], "uint8"), np.array([-1, 0, 5, 5], "int32")),
    "packed sequences": (SAMPLES[:, None, None] + PACKED // 5, 6, PACKED, 3),
}


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, torch):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs PyTorch with a real GPU")
    return request.param


def tensors(torch, index, device="cpu"):
    return [torch.tensor(i, device=device) if isinstance(i, np.ndarray) else i for i in index]


def dropped(torch, x, p, **site):
    """The reference's result, as a tensor like `x`."""
    wide = x.detach().cpu().to(torch.promote_types(x.dtype, torch.float32))
    return torch.from_numpy(reference.dropout(wide.numpy(), p, **site)).to(x)


def some(torch, shape=SHAPE, **options):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(**options)


def test_the_vectors(torch, device):
    for case in load_vectors("positions.json")["rows"]:
        site = {"name": "site", "seed": 3, "step": case["step"], "index": case["first"]}
        leading = (1,) * (len(case["first"]) - 1)
        assert hl.torch.rand((*leading, 4), device=device, **site).ravel().tolist() == case["rand"]
        result = hl.torch.dropout(torch.ones(*leading, 40, device=device), 0.3, **site)
        assert "".join(str(int(kept > 0)) for kept in result.ravel().tolist()) == case["kept"]


@pytest.mark.parametrize("index", INDICES.values(), ids=INDICES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_results_and_gradients_match_the_reference(torch, device, dtype, index):
    site = {"name": "a.b", "seed": 2**70, "step": 5, "index": index}
    ours = site | {"step": torch.tensor(5, device=device), "index": tensors(torch, index, device)}
    x = some(torch, dtype=getattr(torch, dtype), device=device).requires_grad_()
    result, grad = hl.torch.dropout(x, 0.25, **ours), x.detach().flip(0)
    assert torch.equal(result, dropped(torch, x, 0.25, **site))
    assert torch.equal(torch.autograd.grad(result, x, grad)[0], dropped(torch, grad, 0.25, **site))
    for function in "rand", "randn":
        table = "float64" if dtype == "float64" else "float32"
        expected = torch.from_numpy(getattr(reference, function)(SHAPE, dtype=table, **site)).to(x)
        if function == "rand":
            expected[expected == 1] = 1 - torch.finfo(x.dtype).eps / 2
        found = getattr(hl.torch, function)(SHAPE, dtype=x.dtype, device=device, **ours)
        assert found.dtype == x.dtype and torch.equal(found, expected)


@pytest.mark.parametrize("shape", [(), (5,), (0,), (0, 3), (3, 0)])
def test_scalars_vectors_and_empty_tensors(torch, device, shape):
    x, site = some(torch, shape, device=device), {"name": "s", "index": (2,)}
    assert torch.equal(hl.torch.dropout(x, 0.1, **site), dropped(torch, x, 0.1, **site))
    found = hl.torch.randn(shape, device=device, **site)
    assert torch.equal(found.cpu(), torch.from_numpy(reference.randn(shape, **site)))


def test_the_layout_in_memory_does_not_matter(torch, device):
    x = some(torch, device=device)
    for view in x.permute(2, 0, 3, 1), x[..., 1:], x[:1].expand(SHAPE):
        assert torch.equal(
            hl.torch.dropout(view, 0.5, name="s"), dropped(torch, view, 0.5, name="s")
        )


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_rand_stays_below_1_in_half_types(torch, dtype):
    dtype = getattr(torch, dtype)
    assert hl.torch.rand(50_000, name="s").to(dtype).max() == 1
    largest = hl.torch.rand(50_000, name="s", dtype=dtype).max()
    assert largest.view(torch.int16) + 1 == torch.ones((), dtype=dtype).view(torch.int16)


def test_rand_follows_the_default_dtype_and_device(torch):
    torch.set_default_dtype(torch.float64)
    try:
        with torch.device("meta"):
            found = hl.torch.rand((2, 3), name="s")
    finally:
        torch.set_default_dtype(torch.float32)
    assert (found.shape, found.dtype, found.is_meta) == ((2, 3), torch.float64, True)


def test_the_ends_of_p_act_as_in_pytorch(torch):
    x = torch.tensor([-1, 2, np.inf])
    assert hl.torch.dropout(x, 0, name="s") is x is hl.torch.dropout(x, 1, name="s", training=False)
    assert str(hl.torch.dropout(x, 1, name="s")) == str(torch.nn.functional.dropout(x, 1))


def test_the_threshold_rounds_to_even(torch):
    row, x = reference.position_row(0, ()), torch.ones(16)
    for col in range(16):
        word = reference._table.word("dropout:uint16:0:s", row, col, 2)
        assert (hl.torch.dropout(x, (word + 0.5) / 2**16, name="s")[col] > 0) == (word % 2 == 0)


def test_backward_keeps_no_mask_and_can_be_differentiated(torch):
    x, saved = some(torch, (2, 9), dtype=torch.float64).requires_grad_(), []
    site = {"name": "s", "step": torch.tensor(1), "index": (torch.tensor([7, 3]),)}
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        hl.torch.dropout(x, 0.5, **site)
    assert [tensor.numel() for tensor in saved] == [1, 2]
    assert torch.autograd.gradgradcheck(lambda x: hl.torch.dropout(x, 0.5, **site) ** 2, x)


def test_forward_mode_and_torch_func_give_the_same_derivatives(torch):
    def f(x):
        return hl.torch.dropout(x, 0.5, name="s", index=(torch.tensor(SAMPLES),))

    x, forward_ad = some(torch, (3, 4), device="cpu"), torch.autograd.forward_ad
    expected = dropped(torch, x, 0.5, name="s", index=(SAMPLES,))
    with forward_ad.dual_level():
        assert torch.equal(forward_ad.unpack_dual(f(forward_ad.make_dual(-x, x))).tangent, expected)
    assert torch.equal(torch.func.jvp(f, (-x,), (x,))[1], expected)
    gradients = torch.vmap(torch.func.grad(lambda y: (f(y) * x).sum()))(torch.ones(2, 3, 4))
    assert torch.equal(gradients[1], expected)


def test_a_step_that_changes_before_backward_is_an_error(torch):
    step = torch.tensor(0)
    result = hl.torch.dropout(torch.ones(4, requires_grad=True), 0.5, name="s", step=step)
    step += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


def test_the_operators_pass_opcheck(torch):
    x, ops = some(torch, (4, 3), dtype=torch.float32).T.requires_grad_(), torch.ops.hashlayer
    positions = ([0, 0, 2], torch.tensor(3), [0], torch.tensor([[5], [1], [8]]))
    torch.library.opcheck(ops.dropout, (x, 0.5, "0:s", *positions))
    torch.library.opcheck(ops.random, (torch.empty(0).half(), [3, 4], "uniform", "0:s", *positions))
    torch.library.opcheck(ops.bucket, (torch.arange(6).view(2, 3).T, 10, "v1"))


def test_the_operator_serves_what_a_direct_call_cannot(torch):
    from torch.fx.experimental.proxy_tensor import make_fx

    def drop(x):
        return hl.torch.dropout(x, 0.5, name="s")

    x = torch.ones(2, 8, requires_grad=True)
    expected = dropped(torch, x, 0.5, name="s")
    assert torch.equal(make_fx(drop)(x * 2)(x), expected)
    assert drop(x.to("meta")).is_meta
    (batched,) = torch.autograd.grad(drop(x), x, torch.ones(3, 2, 8), is_grads_batched=True)
    assert torch.equal(batched, expected.expand(3, 2, 8))
    (zeros,) = torch.autograd.grad(drop(x).sgn(), x, x)  # sgn's gradient has no memory
    assert not zeros.any()


def everything(x, step, samples):
    site = {"name": "s", "step": step, "index": (samples, 2)}
    noise = [draw(x.shape, device=x.device, **site) for draw in (hl.torch.rand, hl.torch.randn)]
    return hl.torch.dropout(x, 0.5, **site), noise, hl.torch.bucket(samples, 10, salt=1)


def assert_everything(torch, results, x, step, samples):
    site = {"name": "s", "step": step, "index": (samples, 2)}
    assert torch.equal(results[0], dropped(torch, x, 0.5, **site))
    for found, draw in zip(results[1], (reference.rand, reference.randn), strict=True):
        assert found.tolist() == draw(x.shape, **site).tolist()
    assert results[2].tolist() == hl.ids.bucket(samples, 10, salt=1).tolist()


def test_inductor_compiles_one_graph_for_all_steps(torch, device):
    torch.compiler.reset()
    # The option spares trial builds for each instruction set, which take most of the time.
    compiled = torch.compile(everything, fullgraph=True, options={"cpp.vec_isa_ok": False})
    x = some(torch, (3, 5, 8), device=device).requires_grad_()
    for step in range(3):
        samples = SAMPLES + step
        with torch._dynamo.config.patch(error_on_recompile=True):
            results = compiled(x, *tensors(torch, (np.array(step), samples), device))
        assert_everything(torch, results, x, step, samples)
        (grad,) = torch.autograd.grad(results[0], x, x)
        assert torch.equal(grad, results[0])


def test_dynamic_shapes_and_int_steps_share_one_graph(torch):
    torch.compiler.reset()
    compiled = torch.compile(everything, fullgraph=True, dynamic=True, backend="aot_eager")
    for step in range(2, 5):
        x, samples = some(torch, (step + 3, step, 8 + step), device="cpu"), np.arange(step + 3) * 7
        with torch._dynamo.config.patch(error_on_recompile=True):
            results = compiled(x, step, torch.tensor(samples))
        assert_everything(torch, results, x, step, samples)


def test_a_seed_that_changes_compiles_again(torch):
    def f(x, seed):
        return hl.torch.dropout(x, 0.5, name="s", seed=seed)

    compiled, x = torch.compile(f, fullgraph=True, backend="eager"), torch.ones(40)
    for seed in range(3):
        assert torch.equal(compiled(x, seed), dropped(torch, x, 0.5, name="s", seed=seed))


@pytest.mark.gpu
def test_a_cuda_graph_replays_each_step_without_waiting(torch):
    if not torch.cuda.is_available():
        pytest.skip("needs PyTorch with a real GPU")
    x, graph = some(torch, (3, 5, 8), device="cuda"), torch.cuda.CUDAGraph()
    step, samples = tensors(torch, (np.array(0), SAMPLES), "cuda")
    everything(x, step, samples)
    with torch.cuda.graph(graph):  # a capture fails if the host waits
        results = everything(x, step, samples)
    step += 7
    graph.replay()
    assert_everything(torch, results, x, 7, SAMPLES)


def test_a_capture_refuses_a_step_on_the_cpu_which_no_replay_would_read(torch, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
    step, module = torch.tensor(1), hl.torch._positions
    on_gpu = types.SimpleNamespace(is_cuda=True)
    with pytest.raises(ValueError, match="put step on the GPU"):
        module.table_rows(on_gpu, (4,), module.Positions([0, 0], step, [], None))
    found = hl.torch.rand(4, name="s", step=step)  # work on the CPU is no part of the graph
    assert found.tolist() == reference.rand((4,), name="s", step=1).tolist()


@pytest.mark.gpu
def test_inductors_cuda_graphs_follow_the_step_in_both_passes(torch):
    if not torch.cuda.is_available():
        pytest.skip("needs PyTorch with a real GPU")
    torch.compiler.reset()
    compiled = torch.compile(everything, fullgraph=True, mode="reduce-overhead")
    x = some(torch, (3, 5, 8), device="cuda").requires_grad_()
    for step in range(4):  # it warms up, records, and then replays
        torch.compiler.cudagraph_mark_step_begin()
        results = compiled(x, *tensors(torch, (np.array(step), SAMPLES + step), "cuda"))
        assert_everything(torch, results, x, step, SAMPLES + step)
        expected = results[0].detach().clone()
        assert torch.equal(torch.autograd.grad(results[0], x, x.detach())[0], expected)


MISTAKES = [
    (ValueError, "p must be from 0 to 1", lambda t: {"p": 1.5}),
    (ValueError, "p must be from 0 to 1", lambda t: {"p": np.nan}),
    (TypeError, "p must be a number", lambda t: {"p": "0.1"}),
    (TypeError, "x must be a torch.Tensor", lambda t: {"x": np.ones(3)}),
    (TypeError, "x's dtype must be", lambda t: {"x": t.arange(3)}),
    (ValueError, "at most 16 axes", lambda t: {"x": t.ones((1,) * 17)}),
    (ValueError, "name must not be empty", lambda t: {"name": ""}),
    (TypeError, "seed must be", lambda t: {"seed": 1.0}),
    (TypeError, "step must be an int", lambda t: {"step": 1.0}),
    (TypeError, "step must be integers", lambda t: {"step": t.tensor(1.0)}),
    (ValueError, "0-d tensor", lambda t: {"step": t.tensor([1])}),
    (ValueError, "within int64", lambda t: {"step": 2**63}),
    (TypeError, r"write index=\(samples,\)", lambda t: {"index": t.arange(2)}),
    (ValueError, "only 3 axes", lambda t: {"index": (0, 0, 0, 0)}),
    (TypeError, "an int or an integer tensor, not list", lambda t: {"index": ([1, 2],)}),
    (TypeError, "must be integers", lambda t: {"index": (t.ones(2, dtype=bool),)}),
    (ValueError, r"must have shape \(2,\)", lambda t: {"index": (t.arange(3),)}),
    (ValueError, r"must have shape \(2,\)", lambda t: {"index": (t.arange(1),)}),
    (ValueError, r"broadcast to \(2, 3\)", lambda t: {"index": (t.ones(3, 2, dtype=int),)}),
    (ValueError, "takes no tensor", lambda t: {"index": (0, 0, t.arange(4))}),
    (ValueError, "on the last axis", lambda t: {"index": (0, 0, -1)}),
    (ValueError, "within int64", lambda t: {"index": (2**63 - 1,)}),
    (ValueError, "move it there", lambda t: {"index": (t.arange(2, device="meta"),)}),
]


@pytest.mark.parametrize(("kind", "message", "change"), MISTAKES)
def test_mistakes_are_refused(torch, kind, message, change):
    with pytest.raises(kind, match=message):
        hl.torch.dropout(**{"x": torch.ones(2, 3, 4), "p": 0.5, "name": "s"} | change(torch))


def test_a_bad_shape_or_dtype_is_refused(torch):
    with pytest.raises(ValueError, match="no negative size"):
        hl.torch.rand((2, -1), name="s")
    with pytest.raises(TypeError, match="shape must be"):
        hl.torch.rand((2.0,), name="s")
    with pytest.raises(TypeError, match="dtype must be"):
        hl.torch.randn(2, name="s", dtype=torch.int32)
