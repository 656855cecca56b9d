"""Follows views back to the parameter or buffer that they show, and says which part they show.

Neither of the usual ways works for a DTensor: `.data` forgets its base, and a slice along a sharded
axis is a gathered copy. So the operations that make views are recorded, and are done again on a
meta tensor when somebody writes.
"""

from collections.abc import Hashable
from typing import Any, NamedTuple

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from hashlayer.torch import _blocks
from hashlayer.torch._blocks import Box
from hashlayer.torch._names import named_tensors
from hashlayer.torch._shards import is_dtensor

aten = torch.ops.aten

# These depend on how a tensor lies in memory, which sharding may change.
_OPAQUE = (aten.as_strided.default, aten._reshape_alias.default, aten.view.dtype)


class _Step(NamedTuple):
    """One call that made a view, less its first argument."""

    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    pick: int | None  # which of its results, if it has several


class _View(NamedTuple):
    root: Hashable
    steps: tuple[_Step, ...] = ()
    copied_at: int | None = None  # how many writes the root had had, if this is a copy of it


class Target(NamedTuple):
    """A model's tensor, and the part of it that is meant. The box is None if the part is no box."""

    name: str
    tensor: torch.Tensor
    box: Box | None


def _key(tensor: Any) -> Hashable:
    """Equal for aliases. A weak reference to the tensor itself would make Module.to() fail."""
    if tensor.layout is not torch.strided or tensor.is_nested or torch.nn.parameter.is_lazy(tensor):
        return None
    local = _blocks.local_of(tensor)
    storage = StorageWeakRef(local.untyped_storage())  # type: ignore[no-untyped-call]
    return storage, local.storage_offset(), local.stride(), tensor.shape, local is tensor


def _spacing(view: torch.Tensor) -> tuple[int, int, list[tuple[int, int]]]:
    """Equal for views of the same entries, in whatever order and shape."""
    merged: list[tuple[int, int]] = []
    for stride, size in sorted(zip(view.stride(), view.shape, strict=True)):
        if merged and merged[-1][0] * merged[-1][1] == stride:
            merged[-1] = merged[-1][0], merged[-1][1] * size
        elif size > 1:
            merged.append((stride, size))
    return view.numel(), int(view.storage_offset()), merged


def _box(shape: torch.Size, steps: tuple[_Step, ...]) -> Box | None:
    """The box between a view's first entry and its last, if the view is just that."""
    view = whole = torch.empty(shape, device="meta")
    for function, args, kwargs, pick in steps:
        if function in _OPAQUE:
            return None
        made = function(view, *args, **kwargs)
        view = made if pick is None else made[pick]
    if not view.numel():
        return (range(0),) * len(shape)
    moves = [(jump, size) for jump, size in zip(view.stride(), view.shape, strict=True) if size > 1]
    first = int(view.storage_offset())
    last = first + sum(jump * (size - 1) for jump, size in moves)
    box = []
    for stride, size in zip(whole.stride(), shape, strict=True):
        step = min((jump // stride for jump, _ in moves if 0 < jump // stride < size), default=1)
        box.append(range(first // stride % size, last // stride % size + 1, step))
    return tuple(box) if _spacing(whole[_blocks.slices_of(tuple(box))]) == _spacing(view) else None


class Views:
    """The tensors of `model`, and the views that have been made of any tensor."""

    def __init__(self, model: torch.nn.Module) -> None:
        self._model = model
        self._views: dict[Hashable, _View] = {}
        self._writes: dict[Hashable, int] = {}
        self._scan()

    def _scan(self) -> None:
        named = reversed(list(named_tensors(self._model)))  # so that an alias's first name wins
        self._named = {_key(tensor): (name, tensor) for name, tensor in named}
        self._named.pop(None, None)

    def _view(self, tensor: torch.Tensor) -> _View:
        key = _key(tensor)
        return _View(key) if key in self._named else self._views.get(key, _View(key))

    def record(self, function: Any, args: Any, kwargs: dict[str, Any], result: Any) -> None:
        """Notes that `result` is a view of args[0], or a list of such."""
        if (base_key := _key(args[0])) is None:
            return
        base = self._view(args[0])
        for pick, view in [(None, result)] if torch.is_tensor(result) else enumerate(result):
            if (key := _key(view)) in (None, base_key):
                continue
            copied_at = base.copied_at
            if copied_at is None and _blocks.is_copy(view, args[0]):
                if not is_dtensor(view):  # to() and reshape() count as views in inference mode
                    continue
                copied_at = self._writes.get(base.root, 0)
            step = _Step(function, args[1:], kwargs, pick)
            self._views[key] = _View(base.root, (*base.steps, step), copied_at)

    def find(self, tensor: torch.Tensor) -> Target | None:
        """What `tensor` is a view of, or None if that is not the model's."""
        if self._view(tensor).root not in self._named:
            self._scan()  # the model may have new tensors, as after to_empty()
        view = self._view(tensor)
        if view.root not in self._named:
            return None
        name, root = self._named[view.root]
        return Target(name, root, _box(root.shape, view.steps))

    def note_write(self, tensor: torch.Tensor) -> None:
        root = self._view(tensor).root
        self._writes[root] = self._writes.get(root, 0) + 1

    def is_copy(self, tensor: torch.Tensor) -> bool:
        """Whether `tensor` looks like a view, though a write to it would not reach its root."""
        return self._view(tensor).copied_at is not None

    def is_stale(self, tensor: torch.Tensor) -> bool:
        """Whether `tensor` is such a copy, and its root has been written since."""
        view = self._view(tensor)
        return view.copied_at not in (None, self._writes.get(view.root, 0))
