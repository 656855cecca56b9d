"""The names of a model's modules and tensors, which no wrapper changes. Numbers depend on them."""

from collections.abc import Iterator

import torch
from torch.nn import DataParallel, Module
from torch.nn.parallel import DistributedDataParallel

from hashlayer._arrays.libraries import loaded

# Where checkpoint_wrapper, torch.compile and FSDP1 keep the module that they wrap.
_WRAPPED = ("_checkpoint_wrapped_module", "_orig_mod", "_fsdp_wrapped_module")


def check_model(model: object) -> Module:
    if not isinstance(model, Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    return model


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def named_modules(model: Module) -> Iterator[tuple[str, Module]]:
    """Each module once, under its first path. A wrapper comes first, with its module's path."""
    seen, pending = set(), [("", model)]
    while pending:
        path, module = pending.pop()
        if id(module) in seen:
            continue
        seen.add(id(module))
        yield path, module
        is_parallel = isinstance(module, DistributedDataParallel | DataParallel)
        pending += [
            (path if is_parallel or name in _WRAPPED else _join(path, name), child)
            for name, child in reversed(list(module.named_children()))
        ]


def reshard(model: Module) -> Module:
    """Gives FSDP2's modules their own parameters back, as state_dict() does, and sends nothing.

    After a forward pass they may show gathered copies, perhaps of another dtype, whose changes are
    thrown away.
    """
    for module in model.modules():
        if isinstance(module, loaded("torch.distributed.fsdp", "FSDPModule")):
            module.reshard()
    return model


def named_tensors(model: Module) -> Iterator[tuple[str, torch.Tensor]]:
    """Each parameter and buffer once. Tied ones come under their first name."""
    seen = set()
    for path, module in named_modules(model):
        state = vars(module).get("training_state")
        if "_fsdp_wrapped_module" in module._modules and state.name != "SUMMON_FULL_PARAMS":  # type: ignore[union-attr]
            raise ValueError(
                "FullyShardedDataParallel keeps no parameter's shape: make this call inside its "
                "summon_full_params(model), or shard the model with fully_shard"
            )
        for name, tensor in (*module._parameters.items(), *module._buffers.items()):
            if tensor is not None and id(tensor) not in seen:
                seen.add(id(tensor))
                yield _join(path, name), tensor
