"""hashlayer.torch.training_step, in one process. test_training.py has whole models on several."""

import functools
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import reference

pytestmark = [pytest.mark.heavy, pytest.mark.filterwarnings("ignore:None of the inputs have")]
SAMPLES, SHAPE, P = [5, 2**40, -1], (3, 2, 8), 0.5


@pytest.fixture
def torch():
    module = pytest.importorskip("torch")
    module.compiler.reset()
    module.manual_seed(0)
    return module


def mask(name, step=4, index=(SAMPLES,), shape=SHAPE, seed=0):
    """What the reference's dropout makes of ones."""
    import torch

    ones = torch.ones(shape).numpy()
    return torch.from_numpy(
        reference.dropout(ones, P, name=name, seed=seed, step=step, index=index)
    )


def module_of(torch, forward, **children):
    module = type("Custom", (torch.nn.Module,), {"forward": forward})()
    for name, child in children.items():
        setattr(module, name, child)
    return module


def network(torch, wrap=lambda function: function):
    """Calls one block twice. The block has both kinds of dropout, and a weight after each."""

    def block(self, x):
        x = torch.nn.functional.dropout(x, P) * self.weight
        return (self.drop(x) * self.weight).sin()

    def forward(self, x):
        return wrap(self.block)(wrap(self.block)(self.block.drop(x)))

    weight = torch.nn.Parameter(torch.linspace(1, 2, 8))
    inner = module_of(torch, block, drop=torch.nn.Dropout(P), weight=weight)
    return module_of(torch, forward, block=inner)


def expected_gradient(torch, step=4, passes=0, device="cpu"):
    """The gradient of network()'s weight, from the reference's masks and the documented names."""
    weight = torch.linspace(1, 2, 8).to(device).requires_grad_()
    x = mask(f"block.drop#{3 * passes}", step).to(device)
    for call in 0, 1:
        x = x * mask(f"block#{2 * passes + call}", step).to(device) * weight
        x = (x * mask(f"block.drop#{3 * passes + call + 1}", step).to(device) * weight).sin()
    return torch.autograd.grad(x.sum(), weight)[0]


def loss_of(torch, model):
    return model(torch.ones(SHAPE, requires_grad=True)).sum()


def assert_gradient(torch, model, expected):
    (weight,) = model.parameters()
    torch.testing.assert_close(weight.grad, expected)
    weight.grad = None


def test_each_call_has_the_mask_of_its_documented_name(torch):
    model, state = network(torch), torch.get_rng_state()
    with hl.torch.training_step(model, 4, SAMPLES):
        for passes in 0, 1:
            loss_of(torch, model).backward()
            assert_gradient(torch, model, expected_gradient(torch, passes=passes))
    assert torch.equal(torch.get_rng_state(), state)


def test_every_spelling_of_dropout_is_reached(torch):
    from torch.nn.functional import dropout

    model = torch.nn.Dropout(P, inplace=True)
    x, y = torch.ones(2, *SHAPE)
    with hl.torch.training_step(model, torch.tensor(4), torch.tensor(SAMPLES), "s"):
        assert dropout(x, 0.0) is dropout(x, P, training=False) is x  # and these do not count
        results = [dropout(input=x), torch.dropout(x, P, True), torch.nn.Dropout(P)(x)]
        assert model(x) is x and torch.dropout_(y, P, train=True) is y
        vector = dropout(torch.ones(3))
    for call, result in enumerate([*results, x, y]):
        assert torch.equal(result, mask(f"#{call}", seed="s"))
    assert torch.equal(vector, mask("#5", shape=(3, 1), seed="s")[:, 0])


def test_index_states_other_coordinates(torch):
    model = torch.nn.ModuleDict({name: torch.nn.Dropout(P) for name in ("attn", "mlp", "plain")})
    ids = torch.tensor([7, 9])
    index = {"attn#1": (0, ids), "at*": (None, 6), "mlp": (None, None, 16)}
    with hl.torch.training_step(model, 4, SAMPLES, index=index):
        ids.zero_()
        results = [model[name](torch.ones(SHAPE)) for name in ("attn", "attn", "mlp", "plain")]
    assert torch.equal(results[0], mask("attn#0", index=(SAMPLES, 6)))
    assert torch.equal(results[1], mask("attn#1", index=(0, [7, 9])))
    assert torch.equal(results[2], mask("mlp#0", index=(SAMPLES, None, 16)))
    assert torch.equal(results[3], mask("plain#0"))


def checkpoints(torch):
    from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

    def kind(**options):
        return lambda function: functools.partial(checkpoint, function, **options)

    reentrant, usual = kind(use_reentrant=True), kind(use_reentrant=False)
    saving = functools.partial(create_selective_checkpoint_contexts, [torch.ops.aten.mul.Tensor])
    return {
        "reentrant": reentrant,
        "non-reentrant": usual,
        "with no generator": kind(use_reentrant=False, preserve_rng_state=False),
        "selective": kind(use_reentrant=False, context_fn=saving),
        "nested": lambda function: usual(reentrant(usual(function))),
    }


@pytest.mark.parametrize(
    "kind", ["reentrant", "non-reentrant", "with no generator", "selective", "nested"]
)
def test_a_checkpoint_repeats_its_own_masks_wherever_its_backward_runs(torch, kind):
    model = network(torch, checkpoints(torch)[kind])
    with hl.torch.training_step(model, 4, samples := torch.tensor(SAMPLES)):
        first, second, third = (loss_of(torch, model) for _ in range(3))
        first.backward()
    assert_gradient(torch, model, expected_gradient(torch))

    samples.zero_()
    with hl.torch.training_step(model, 5, SAMPLES):
        later = loss_of(torch, model)
        second.backward()
    assert_gradient(torch, model, expected_gradient(torch, passes=1))

    with ThreadPoolExecutor(1) as pool:  # as for a GPU, whose backward has a thread of its own
        pool.submit(third.backward).result()
    assert_gradient(torch, model, expected_gradient(torch, passes=2))
    later.backward()
    assert_gradient(torch, model, expected_gradient(torch, step=5))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_device_gets_the_same_masks_and_has_its_generator_watched(torch, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs PyTorch with a real GPU")
    model = network(torch, checkpoints(torch)["nested"]).to(device)
    x = torch.ones(SHAPE, device=device, requires_grad=True)
    with hl.torch.training_step(model, 4, SAMPLES):
        model(x).sum().backward()
        with pytest.raises(RuntimeError, match="rand_like in the model"), torch.random.fork_rng():
            torch.rand_like(x)
    # A GPU's sine has other last bits, which the network magnifies.
    assert_gradient(torch, model, expected_gradient(torch, device=device))


def test_a_checkpointed_forward_method_keeps_its_modules_name(torch):
    model = network(torch)
    model.block.forward = checkpoints(torch)["non-reentrant"](model.block.forward)
    with hl.torch.training_step(model, 4, SAMPLES):
        loss_of(torch, model).backward()
    assert_gradient(torch, model, expected_gradient(torch))


def test_another_librarys_checkpoint_is_refused(torch):
    class Checkpoint(torch.autograd.Function):
        @staticmethod
        def forward(context, function, x):
            return function(x)

    model = network(torch, lambda function: functools.partial(Checkpoint.apply, function))
    refusal = pytest.raises(RuntimeError, match=r"'block#0'.*use torch\.utils\.checkpoint")
    with hl.torch.training_step(model, 4, SAMPLES), refusal:
        loss_of(torch, model)


@pytest.mark.parametrize("way", ["model", "block", "checkpointed"])
def test_compiled_code_gets_the_same_masks_and_is_not_compiled_again(torch, way):
    from torch._dynamo.testing import CompileCounterWithBackend

    backend = CompileCounterWithBackend("aot_eager")
    model = (
        network(torch, checkpoints(torch)["non-reentrant"]) if "check" in way else network(torch)
    )
    if way == "block":
        model.block.compile(backend=backend)
    else:
        model = torch.compile(model, backend=backend)
    loss_of(torch, model)  # a graph with PyTorch's dropout, which must not be used again
    graphs = []
    for step in 4, 5, 6:
        with hl.torch.training_step(model, step, SAMPLES):
            loss_of(torch, model).backward()
        assert_gradient(torch, model, expected_gradient(torch, step))
        graphs.append(backend.frame_count)
    assert graphs[0] == graphs[2]
    before = torch.get_rng_state()
    loss_of(torch, model)  # outside the block, PyTorch's own dropout draws again
    assert not torch.equal(torch.get_rng_state(), before)


def test_a_setting_that_would_change_the_names_is_refused(torch):
    model, setting = torch.nn.Dropout(P), torch._dynamo.config.patch(nested_graph_breaks=True)
    refusal = pytest.raises(RuntimeError, match="nested_graph_breaks off")
    with setting, hl.torch.training_step(model, 4, SAMPLES), refusal:
        loss_of(torch, model)


def test_a_whole_graph_compiles_only_where_no_dropout_is_active(torch):
    model = torch.nn.Sequential(torch.nn.Dropout(0.0), torch.nn.Linear(8, 2))
    checkpointed = checkpoints(torch)["non-reentrant"](model)
    compiled = torch.compile(lambda x: checkpointed(x) + 0, backend="aot_eager", fullgraph=True)
    with hl.torch.training_step(model, 4, SAMPLES):
        assert loss_of(torch, compiled) == loss_of(torch, model)
        model[0].p = P
        with pytest.raises(torch._dynamo.exc.Unsupported, match=r"hashlayer\.torch\.dropout"):
            loss_of(torch, compiled)


def test_randomness_out_of_reach_is_refused_with_the_remedy(torch):
    functional, x = torch.nn.functional, torch.ones(SHAPE)
    attention = torch.nn.MultiheadAttention(8, 2, dropout=P)
    for draw, words in [
        (lambda: functional.scaled_dot_product_attention(x, x, x, dropout_p=P), "'eager'"),
        (lambda: attention(x, x, x), "multi_head_attention_forward in 'part'"),
        (lambda: functional.dropout1d(x), "dropout1d in 'part'"),
        (lambda: torch.rand(()), r"hashlayer\.torch\.rand"),
        (lambda: x.clone().cauchy_(), "something in this training_step"),
        (torch.compile(lambda: torch.rand_like(x) + 1, backend="aot_eager"), "strict=False"),
    ]:
        model = torch.nn.ModuleDict({"part": module_of(torch, staticmethod(draw))})
        with pytest.raises(RuntimeError, match=words), hl.torch.training_step(model, 4, SAMPLES):
            model.part()
        with hl.torch.training_step(model, 4, SAMPLES, strict=False):
            model.part()


def test_what_does_not_use_the_default_generator_is_let_through(torch):
    model, x = torch.nn.Dropout(P), torch.ones(SHAPE)
    with hl.torch.training_step(model, 4, SAMPLES):
        torch.nn.functional.scaled_dot_product_attention(x, x, x)
        torch.rand(2, generator=torch.Generator())
        hl.torch.rand(2, name="noise")
        with torch.no_grad():
            first = model(x)
        with torch.inference_mode():
            second = model(x)
    assert torch.equal(first, mask("#0")) and torch.equal(second, mask("#1"))


def test_a_first_axis_that_is_not_the_samples_is_refused(torch):
    model = torch.nn.Sequential(torch.nn.Dropout(P))
    for shape in (6, 8), (1, 8), ():
        refusal = pytest.raises(ValueError, match=r"'0#0' got shape .* 3 samples")
        with hl.torch.training_step(model, 4, SAMPLES), refusal:
            model(torch.ones(shape))


def test_nothing_stays_patched_and_other_threads_are_left_alone(torch):
    from torch.utils import checkpoint

    owners = checkpoint.CheckpointFunction, checkpoint._CheckpointFrame
    before, model = [dict(vars(owner)) for owner in owners], torch.nn.Dropout(P)
    other = network(torch, checkpoints(torch)["nested"])
    with pytest.raises(KeyboardInterrupt), hl.torch.training_step(model, 4, [0]):
        with ThreadPoolExecutor(1) as pool:  # where three samples would be refused
            pool.submit(lambda: loss_of(torch, other).backward()).result()
        raise KeyboardInterrupt
    assert [dict(vars(owner)) for owner in owners] == before
    assert not torch.equal(model(torch.ones(99)), model(torch.ones(99)))


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"model": math.sin}, TypeError, r"torch\.nn\.Module"),
        ({"step": 1.0}, TypeError, "step must be an int"),
        ({"seed": None}, TypeError, "seed must be"),
        ({"samples": [0.5]}, TypeError, "must be integers"),
        ({"samples": ["a"]}, TypeError, "md5_number"),
        ({"samples": [[1]]}, ValueError, "one ID for each sample"),
        ({"index": (None, 2)}, TypeError, "index must map"),
        ({"index": {"block": 2}}, TypeError, "str to a tuple"),
        ({"index": {"*.attn": (None, 2)}}, ValueError, "matches no module"),
        ({"index": {"block#x": ()}}, ValueError, "matches no module"),
    ],
)
def test_a_mistake_is_refused_before_the_block_runs(torch, change, kind, message):
    arguments = {"model": network(torch), "step": 0, "samples": SAMPLES} | change
    with pytest.raises(kind, match=message), hl.torch.training_step(**arguments):
        pytest.fail("the block ran")


def test_samples_may_be_any_view_of_an_array(torch):
    model = torch.nn.Dropout(P)
    for samples in np.array(SAMPLES[::-1])[::-1], np.array(SAMPLES, ">i8"):
        with hl.torch.training_step(model, 4, samples):
            assert torch.equal(model(torch.ones(SHAPE)), mask("#0"))


def test_each_source_of_randomness_has_its_own_remedy(torch):
    for call, remedy in [
        (torch.nn.LSTM(8, 2, 2, dropout=P), "one layer each"),
        (torch.nn.Dropout1d(P), "nn.Dropout of ones"),
        (lambda x: iter(torch.utils.data.DataLoader(x)), "outside the block"),
        (torch.rand_like, r"hashlayer\.torch\.rand, randn"),
    ]:
        block = hl.torch.training_step(torch.nn.Identity(), 4, SAMPLES)
        with pytest.raises(RuntimeError, match=remedy), block:
            call(torch.ones(SHAPE))
