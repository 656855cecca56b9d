"""A tracer or a placeholder gets an error, and never memory that nobody has written."""

import pytest

import hashlayer as hl
from hashlayer import reference

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.filterwarnings(
        "ignore:.*torch.jit.trace.*deprecated", "ignore:Converting a tensor"
    ),
]

# Each takes a tensor of IDs.
CALLS = {
    "values": lambda i: hl.uniform_hash(i.float()),
    "values in place": lambda i: hl.uniform_hash(x := i.float(), out=x),
    "layer": lambda i: hl.UniformHash()(i.float()),
    "ids": lambda i: hl.ids.bucket(i, 10, salt=1),
    "table": lambda i: hl.RandomTable(1)[i, :2],
    "table's out": lambda i: hl.RandomTable(1).take(0, slice(4), out=i.float()),
    "projection": lambda i: hl.RandomProjection(2)(i),
    "permutation": lambda i: hl.Permutation(9, 1)[i],
    "init_": lambda i: hl.torch.init_(i.float(), hl.init.Normal(), name="w"),
    "init_ of halves": lambda i: hl.torch.init_(i.half(), hl.init.Normal(), name="w"),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def tracers(torch):
    """Each takes a function and its input."""
    from torch.fx.experimental.proxy_tensor import make_fx

    def export(function, i):
        module = type("Traced", (torch.nn.Module,), {"forward": lambda self, i: function(i)})
        return torch.export.export(module(), (i,)).module()

    def fake(function, i):
        with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True):
            return function(i)

    return {
        "make_fx": lambda f, i: make_fx(f)(i),
        "before dispatch": lambda f, i: make_fx(f, pre_dispatch=True)(i),
        "symbolic": lambda f, i: make_fx(f, tracing_mode="symbolic")(i),
        "export": export,
        "jit": torch.jit.trace,
        "fake": fake,
    }


@each_call
def test_a_tracer_is_refused(torch, call):
    i = torch.arange(4)
    for trace in tracers(torch).values():
        with pytest.raises(TypeError, match=r"use hashlayer\.torch"):
            trace(lambda i: call(i), i)


def test_a_real_tensor_that_the_traced_function_captures_is_refused_too(torch):
    ids = torch.arange(4)
    for trace in tracers(torch).values():
        with pytest.raises(TypeError, match="cannot record this call"):
            trace(lambda i: i + hl.ids.bucket(ids, 10, salt=1), ids + 1)


def test_a_tracer_records_the_operator(torch):
    x = torch.arange(4.0)
    for name, trace in tracers(torch).items():
        if name != "fake":
            graph = trace(lambda x: hl.torch.uniform_hash(x), torch.ones(4))
            assert graph(x).tolist() == reference.uniform_hash(x.numpy()).tolist()


@each_call
def test_a_transform_is_refused(torch, call):
    i = torch.arange(4)
    with pytest.raises(TypeError, match=r"transforms: use hashlayer\.torch"):
        torch.func.functionalize(call)(i)
    with pytest.raises(TypeError, match=r"transforms: use hashlayer\.torch"):
        torch.func.grad(lambda x: (x * call(i + 0).sum()).sum())(torch.ones(1))


@each_call
def test_modes_that_only_watch_change_nothing(torch, call):
    from torch.utils.flop_counter import FlopCounterMode

    i = torch.arange(4)
    with FlopCounterMode(display=False), torch.device("cpu"):
        watched = call(i)
    assert torch.equal(watched, call(i))


@pytest.mark.filterwarnings("ignore:Dynamo")
def test_compile_steps_out_for_init(torch):
    call, i = CALLS["init_ of halves"], torch.arange(4)
    torch.compiler.reset()
    assert torch.equal(torch.compile(lambda i: call(i) + 0, backend="aot_eager")(i), call(i))


def test_a_tensor_with_no_memory_behind_it_is_refused(torch):
    freed, placeholder = torch.ones(8), torch.nn.Parameter(torch.empty(0))
    view, placeholder.ds_shape = freed[4:], torch.Size([4])
    freed.untyped_storage().resize_(0)
    for x, words in (freed, "no address"), (view, "has been freed"), (placeholder, "ZeRO-3"):
        with pytest.raises(ValueError, match=words):
            hl.uniform_hash(x)
        with pytest.raises(ValueError, match=words), torch.no_grad():
            hl.uniform_hash(torch.ones(x.shape), out=x)
    with pytest.raises(TypeError, match="not on meta"):
        hl.ids.bucket(torch.arange(4, device="meta")[1:], 10, salt=1)
