"""The call sites of dropout in one training step: their names, and their entries' coordinates."""

import fnmatch
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import _disable_current_modes

from hashlayer._checks import check_int, check_seed
from hashlayer._messages import show
from hashlayer.torch._blocks import local_of
from hashlayer.torch._dropout import dropout
from hashlayer.torch._dtypes import check_integers
from hashlayer.torch._names import named_modules
from hashlayer.torch._shards import gathered, is_dtensor


def _kept(entry: Any) -> Any:
    """A copy, since the caller may write to a tensor before a checkpoint is computed again."""
    return gathered(entry).clone() if isinstance(entry, torch.Tensor) else entry


def _check_samples(samples: Any) -> torch.Tensor:
    if isinstance(samples, np.ndarray):  # PyTorch takes no reversed or byte-swapped array
        samples = samples.astype(samples.dtype.newbyteorder("="))
    try:
        ids = _kept(samples) if torch.is_tensor(samples) else torch.tensor(samples, device="cpu")
    except (TypeError, ValueError, RuntimeError, OverflowError):
        raise TypeError(
            f"samples must be int64 IDs, not {show(samples)}: hashlayer.ids.md5_number() makes "
            "an array of integers of other IDs"
        ) from None
    if ids.ndim != 1:
        raise ValueError(f"samples must have one ID for each sample, not shape {tuple(ids.shape)}")
    if len(ids):  # an empty list makes floats
        check_integers(ids, "samples")
    return ids.to(torch.int64)


def _is_split(module: torch.nn.Module) -> bool:
    """Whether a module computes with a shard of its weights, as under tensor parallelism."""
    is_fsdp = hasattr(module, "unshard")  # it is sharded one way more while it is not running
    for weight in filter(is_dtensor, module._parameters.values()):
        mesh, placements = weight.device_mesh, weight.placements  # type: ignore[union-attr]
        ways = [
            mesh.size(i) for i, placement in enumerate(placements) if not placement.is_replicate()
        ]
        if any(count > 1 for count in ways[is_fsdp:]):
            return True
    return False


class Sites:
    """What training_step() was given. A site is named `path#k`: see docs/numbers.md."""

    def __init__(
        self, model: torch.nn.Module, step: Any, samples: Any, seed: object, index: Any
    ) -> None:
        modules = list(named_modules(model))
        self.paths = {id(module): path for path, module in modules}
        self._modules = dict(modules)  # a wrapped module takes its wrapper's place
        self._step = _kept(step) if torch.is_tensor(step) else check_int(step, "step")
        self._seed = check_seed(seed)
        self._samples = _check_samples(samples)
        self._moved: dict[tuple[int, torch.device], torch.Tensor] = {}
        if not isinstance(index, Mapping):
            raise TypeError(
                "index must map modules' paths to tuples, as in {'*.self_attn': (None, first_head)}"
            )
        self._index = {self._check_pattern(p, index[p]): tuple(map(_kept, index[p])) for p in index}

    def _check_pattern(self, pattern: object, entries: object) -> str:
        if not isinstance(pattern, str) or not isinstance(entries, tuple | list):
            raise TypeError(f"index must map a str to a tuple, not {show({pattern: entries})}")
        path, mark, call = pattern.partition("#")
        if not fnmatch.filter(self._modules, path) or (mark and not call.isdecimal()):
            raise ValueError(
                f"{show(pattern)} in index matches no module of the model: give a path from "
                "named_modules(), in which * stands for any text, and perhaps #0 for its first call"
            )
        return pattern

    def _stated(self, path: str, call: int) -> tuple[Any, ...] | None:
        for pattern, entries in self._index.items():
            if fnmatch.fnmatchcase(f"{path}#{call}" if "#" in pattern else path, pattern):
                return entries
        return None

    def _on(self, device: torch.device, entry: Any) -> Any:
        """Copies a tensor to a GPU once in a step, since each copy makes the host wait."""
        if not isinstance(entry, torch.Tensor):
            return entry
        if (id(entry), device) not in self._moved:
            with _disable_current_modes():  # a selective checkpoint would expect the copy again
                self._moved[id(entry), device] = entry.to(device)
        return self._moved[id(entry), device]

    def check(self, x: Any, path: str, call: int) -> None:
        """Refuses a site at which the usual coordinates could depend on the number of ranks."""
        stated, site = self._stated(path, call), show(f"{path}#{call}")
        has_samples = not stated or stated[0] is None
        sizes = x.shape[:1] + local_of(x).shape[:1]
        if has_samples and len(self._samples) not in sizes:
            raise ValueError(
                f"the dropout at {site} got shape {tuple(x.shape)}, whose first axis is not that "
                f"of the {len(self._samples)} samples: pass this rank's samples alone, and give "
                "each micro-batch a training_step. Or state the coordinates, as with "
                f"index={{{site}: (0, torch.tensor(samples))}} if the samples lie along the second "
                "axis. Give (0,) to count the rows from 0, whichever samples they hold"
            )
        if stated is None and not is_dtensor(x):
            # An nn.Dropout has no children, and stands beside the layers that it serves.
            owner = path if self._modules[path]._modules else path.rpartition(".")[0]
            if any(map(_is_split, self._modules[owner].children())):
                raise ValueError(
                    f"the dropout at {site} is beside tensor-parallel layers, so it may get only a "
                    "part of a tensor. Say where that begins, as with "
                    f"index={{{show(path)}: (None, first_head)}}, or give () if it is the whole"
                )

    def drop(self, x: torch.Tensor, p: float, path: str, call: int) -> torch.Tensor:
        first, *others = self._stated(path, call) or [None]
        if first is None and x.ndim == 1:  # a last axis cannot have the samples' coordinates
            return self.drop(x.unsqueeze(1), p, path, call).squeeze(1)
        entries = [self._samples if first is None else first, *others]
        index = [self._on(x.device, entry) for entry in entries]
        return dropout(x, p, name=f"{path}#{call}", seed=self._seed, step=self._step, index=index)
