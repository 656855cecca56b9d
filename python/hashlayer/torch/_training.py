"""training_step: sends a model's dropout to hashlayer's, and refuses its other randomness."""

import collections
import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FrameType
from typing import Any, SupportsIndex

import torch
from torch.compiler import is_dynamo_compiling
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack
from torch.utils import checkpoint

from hashlayer._messages import show
from hashlayer.torch import _generators
from hashlayer.torch._names import check_model
from hashlayer.torch._patch import Patch
from hashlayer.torch._positions import Index, Step
from hashlayer.torch._sites import Sites

# Unlike torch.compiler.disable, this does not import Dynamo until the first call.
_untraced: Any = torch._disable_dynamo  # type: ignore[attr-defined]

_BREAK = (
    "training_step runs each dropout outside the graph, to name it: leave out fullgraph=True, or "
    "call hashlayer.torch.dropout in the model"
)
_CALLS = (torch.nn.Module._call_impl.__code__, torch.nn.Module._wrapped_call_impl.__code__)


# Each takes the arguments of one of PyTorch's functions, and gives (input, rate, is in place).
def _functional(input: Any, p: Any = 0.5, training: Any = True, inplace: Any = False) -> Any:
    return input, p if training else 0, inplace


def _plain(input: Any, p: Any, train: Any) -> Any:
    return input, p if train else 0, False


def _in_place(input: Any, p: Any, train: Any) -> Any:
    return input, p if train else 0, True


_DROPOUTS: dict[Any, Callable[..., Any]] = {
    torch.nn.functional.dropout: _functional,
    torch.dropout: _plain,
    torch.dropout_: _in_place,
}


class _Pass(TorchFunctionMode):
    """A step's forward pass, or the repetition of a checkpointed part of it.

    A site's module is read from Python's stack. Hooks on every module would do as well, but they
    would cost time where there is no dropout, and torch.compile would have to trace them.
    """

    def __init__(self, sites: Sites, strict: bool) -> None:
        self._sites, self._strict = sites, strict
        self._calls: collections.Counter[str] = collections.Counter()
        self._outermost = ""  # the path of the module within which the pass begins
        self._is_repeat = False
        self.checkpoints = 0  # how many reentrant ones are running

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _DROPOUTS:
            x, p, in_place = _DROPOUTS[func](*args, **kwargs)
            if p != 0:
                if is_dynamo_compiling():
                    torch._dynamo.graph_break(msg=_BREAK)
                return x.copy_(_drop(self, x, p)) if in_place else _drop(self, x, p)
        elif is_dynamo_compiling():
            if func is torch.ops.higher_order.tag_activation_checkpoint:
                args = (self._within(args[0]), *args[1:])
        elif self._strict and _generators.may_draw(func):
            with _generators.unused(func.__name__, self._place):
                return func(*args, **kwargs)
        return func(*args, **kwargs)

    def _within(self, body: Callable[..., Any]) -> Callable[..., Any]:
        """Dynamo makes one operator of a checkpoint, and would trace its body without this mode.

        It takes the entering of a mode for a side effect, though leaving it undoes that.
        """
        allow = torch._dynamo.utils._disable_side_effect_safety_checks_for_current_subtracer

        def traced(*args: Any, **kwargs: Any) -> Any:
            allow(lambda: torch._C._push_on_torch_function_stack(self))
            result = body(*args, **kwargs)
            allow(lambda: torch._C._pop_torch_function_stack())
            return result

        return traced

    def _path(self) -> str:
        """The path of the innermost of the model's modules that is being called."""
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code is not _Pass._repeat.__code__:
            is_call = frame.f_code is _CALLS[0] or frame.f_code is _CALLS[1]
            if is_call and (path := self._sites.paths.get(id(frame.f_locals["self"]))) is not None:
                return path
            frame = frame.f_back
        return self._outermost

    def _place(self) -> str:
        return show(path) if (path := self._path()) else "the model"

    def drop(self, x: torch.Tensor, p: float) -> torch.Tensor:
        """Names this call, and makes it."""
        path = self._path()
        call = self._calls[path]
        # Forward-mode gradients are off within an autograd.Function's forward, and not in no_grad.
        is_in_function = not (torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled())
        is_in_backward = torch._C._current_graph_task_id() != -1
        if (is_in_function and not self.checkpoints) or (is_in_backward and not self._is_repeat):
            raise RuntimeError(
                f"the dropout at {show(f'{path}#{call}')} runs within an autograd.Function or a "
                "backward pass, which could compute it again with another mask: use "
                "torch.utils.checkpoint, or call hashlayer.torch.dropout there"
            )
        if getattr(torch._dynamo.config, "nested_graph_breaks", False):  # it hides modules' calls
            raise RuntimeError("training_step needs torch._dynamo.config.nested_graph_breaks off")
        if not self._is_repeat:
            self._sites.check(x, path, call)
        self._calls[path] += 1
        return self._sites.drop(x, p, path, call)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with _REENTRANT.applied(), _NON_REENTRANT.applied(), self:
            yield

    def repeatable(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function`, made to run as it would from here, whenever and on whichever thread."""
        return functools.partial(self._repeat, self._path(), self._calls.copy(), function)

    def _repeat(
        self, path: str, calls: collections.Counter[str], function: Callable[..., Any], *args: Any
    ) -> Any:
        again = _Pass(self._sites, strict=False)  # the first pass has checked for other draws
        again._calls, again._outermost, again._is_repeat = calls.copy(), path, True
        with again.running():
            return function(*args)


_drop = _untraced(_Pass.drop)


def _current() -> _Pass | None:
    modes = reversed(_get_current_function_mode_stack())  # type: ignore[no-untyped-call]
    return next((mode for mode in modes if isinstance(mode, _Pass)), None)


# A checkpoint restores the generator and autocast before it computes again, but not our mode, and
# by then the block may have ended or another begun. So each checkpoint carries its own place.
def _carry_reentrant(original: Any) -> Any:
    def forward(context: Any, function: Callable[..., Any], *args: Any) -> Any:
        if not (current := _current()):
            return original(context, function, *args)
        again = current.repeatable(function)
        current.checkpoints += 1
        try:
            return original(context, function, *args)
        finally:
            current.checkpoints -= 1
            context.run_function = again

    return staticmethod(forward)


def _carry_non_reentrant(original: Any) -> Any:
    def initialize(frame: Any, recompute_fn: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        current = _current()
        original(
            frame, current.repeatable(recompute_fn) if current else recompute_fn, *args, **kwargs
        )

    return initialize


_REENTRANT = Patch(checkpoint.CheckpointFunction, "forward", _carry_reentrant)
_NON_REENTRANT = Patch(checkpoint._CheckpointFrame, "__init__", _carry_non_reentrant)


@contextlib.contextmanager
def training_step(
    model: torch.nn.Module,
    step: Step,
    samples: Sequence[int] | torch.Tensor,
    seed: SupportsIndex | str = 0,
    *,
    index: Mapping[str, Index] | None = None,
    strict: bool = True,
) -> Iterator[None]:
    """A block in which `model`'s dropout masks do not depend on how the batch is spread over ranks.

        with training_step(model, step, samples):
            model(**batch(samples)).loss.backward()

    On this thread, nn.Dropout and F.dropout become dropout(), with `step` (an int or a 0-d tensor)
    and `seed` (an int or a str). `samples` has an integer ID for each sample of this rank's batch,
    and gives the first axis's coordinates. A call is named by the path of the innermost module and
    the number of that module's earlier calls in the block, as in "layers.0.dropout#0".

    `index` maps patterns of such paths or names to dropout()'s `index`, in which a first None
    stands for `samples`. Tensor-parallel attention needs {"*.self_attn": (None, first_head)}.

    Any other use of PyTorch's default generators raises RuntimeError, unless `strict` is false.
    """
    sites = Sites(check_model(model), step, samples, seed, {} if index is None else index)
    with contextlib.ExitStack() as stack:
        if strict:  # for compiled code and others' kernels, which no mode can see into
            stack.enter_context(_generators.unused("something", lambda: "this training_step"))
        stack.enter_context(_Pass(sites, strict).running())
        yield
