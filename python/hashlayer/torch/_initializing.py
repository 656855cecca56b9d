"""initializing: runs a model's own initialization, with init_ in place of PyTorch's generator."""

import contextlib
from collections.abc import Iterator
from typing import Any, SupportsIndex

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode_stack
from torch.utils._pytree import tree_leaves

from hashlayer import init
from hashlayer._checks import check_seed
from hashlayer._messages import show
from hashlayer.torch import _blocks
from hashlayer.torch._init import init_
from hashlayer.torch._names import check_model, reshard
from hashlayer.torch._patch import Patch
from hashlayer.torch._shards import is_dtensor
from hashlayer.torch._views import Target, Views

aten = torch.ops.aten

_REMEDY = (
    "Draw straight into a parameter or buffer with normal_, uniform_ or trunc_normal_, or use "
    "hashlayer.torch.init_, rand or randn, which take a name"
)


def _uniform(low: float = 0.0, high: float = 1.0) -> init.Initializer:
    return init.Constant(low) if low == high else init.Uniform(low, high)


_DRAWS = {aten.normal_.default: init.Normal, aten.uniform_.default: _uniform}
_FILLS = (aten.zero_.default, aten.fill_.Scalar)


def _is_random(function: Any, given: dict[str, Any]) -> bool:
    """Attention and RNNs are tagged as random even with no dropout. Meta tensors get no numbers."""
    if torch.Tag.nondeterministic_seeded not in function.tags:
        return False
    rates = [a.name for a in function._schema.arguments if a.name in ("dropout", "dropout_p")]
    device = given.get("device") or getattr(given.get("self"), "device", None)
    return all(given.get(rate) for rate in rates) and device != torch.device("meta")


class _Initializing(TorchDispatchMode):
    """Sees every operator, below torch.nn.init and the tensors' methods, and above DTensor."""

    def __init__(self, model: torch.nn.Module, seed: int | str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._views, self._seed = Views(model), seed

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _DRAWS:
            return self.draw(args[0], _DRAWS[func](*args[1:]))
        names = [argument.name for argument in func._schema.arguments]
        given = dict(zip(names, args, strict=False)) | kwargs
        if _is_random(func, given):
            raise RuntimeError(
                f"{func.overloadpacket.__name__} would draw from PyTorch's generator, whose "
                f"numbers depend on the sharding. {_REMEDY}"
            )
        if func in _FILLS and self._views.is_copy(args[0]):
            self._fill(args[0], *args[1:])
        elif not func.is_view:
            self._check_copies(func, given)
        result = func(*args, **kwargs)
        if func.is_view:
            self._views.record(func, args, kwargs, result)
        return result

    def _target(self, tensor: torch.Tensor) -> Target | None:
        target = self._views.find(tensor)
        if target and target.box is None:
            raise RuntimeError(
                f"this view of {show(target.name)} is not a slice along each of its axes: write "
                "it in such slices, or use hashlayer.torch.init_ with region"
            )
        return target

    def draw(self, tensor: torch.Tensor, initializer: init.Initializer) -> torch.Tensor:
        if tensor.is_meta:
            return tensor
        if not (target := self._target(tensor)):
            raise RuntimeError(
                f"a random draw into a tensor of shape {tuple(tensor.shape)} has no name, as the "
                f"tensor is no parameter or buffer of the model. {_REMEDY}. Build the model "
                "before this block, and convert it to channels_last after"
            )
        region = _blocks.slices_of(target.box or ())
        init_(target.tensor, initializer, name=target.name, seed=self._seed, region=region)
        self._views.note_write(tensor)
        return tensor

    def _fill(self, copy: torch.Tensor, value: float = 0) -> None:
        """Takes a constant to the shards, as for `weight[padding_idx].zero_()`."""
        if (target := self._target(copy)) and (share := _blocks.share_of(target.tensor)):
            for block in share.within(target.box or ()):
                block.entries.fill_(value)
            self._views.note_write(copy)

    def _check_copies(self, function: Any, given: dict[str, Any]) -> None:
        """Refuses what would act otherwise on a gathered slice than on a true view."""
        for argument in function._schema.arguments:
            writes = argument.alias_info is not None and argument.alias_info.is_write
            for tensor in filter(is_dtensor, tree_leaves(given.get(argument.name))):
                lost = self._views.is_copy(tensor) if writes else self._views.is_stale(tensor)
                if lost and (target := self._views.find(tensor)):
                    raise RuntimeError(
                        f"{function.overloadpacket.__name__} cannot use this slice of "
                        f"{show(target.name)}, which PyTorch has copied from the shards: work on "
                        "the whole tensor, or use hashlayer.torch.init_ with region"
                    )
                if writes:
                    self._views.note_write(tensor)


def _intercept(original: Any) -> Any:
    """trunc_normal_ draws into temporaries until all are in range, so a mode sees it too late."""

    def trunc_normal(
        tensor: torch.Tensor, mean: float, std: float, a: float, b: float, generator: Any = None
    ) -> Any:
        for mode in reversed(_get_current_dispatch_mode_stack()):
            if isinstance(mode, _Initializing):
                return mode.draw(tensor, init.TruncatedNormal(mean, std, a, b))
        return original(tensor, mean, std, a, b, generator)

    return trunc_normal


# Libraries keep their own references to trunc_normal_, but it looks this name up at each call.
_TRUNCATED = Patch(torch.nn.init, "_no_grad_trunc_normal_", _intercept)


@contextlib.contextmanager
def initializing(model: torch.nn.Module, seed: SupportsIndex | str = 0) -> Iterator[None]:
    """A block in which `model`'s own initialization gives the same values under any sharding.

        with initializing(model, seed=0):
            model.apply(model._init_weights)

    On this thread, a normal, uniform or truncated normal draw into one of the model's parameters or
    buffers, or a slice of one, becomes init_() with that tensor's name and `seed`, a str or an int.
    Any other random draw raises RuntimeError.
    """
    with _TRUNCATED.applied(), _Initializing(reshard(check_model(model)), check_seed(seed)):
        yield
