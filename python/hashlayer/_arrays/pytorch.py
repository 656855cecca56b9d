"""PyTorch tensors. Results come from its allocator, and work goes on its current stream."""

from typing import Any

import numpy as np
import torch
from torch.compiler import is_dynamo_compiling

from hashlayer import _core
from hashlayer._arrays.kind import DType, Kind, Native, Shape

_NAMES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"
_TO_NUMPY = {getattr(torch, name): np.dtype(name) for name in _NAMES.split()}
_TO_NUMPY[torch.bfloat16] = _core.BFLOAT16
_TO_TORCH = {dtype: torch_dtype for torch_dtype, dtype in _TO_NUMPY.items()}
_untraced: Any = torch.compiler.disable

# Python cannot cache a look-up in `torch`, and a small tensor's call would make a dozen.
_PLAIN, _STRIDED, _BFLOAT16 = torch.Tensor, torch.strided, torch.bfloat16
_to_dlpack, _empty_like = torch._C._to_dlpack, torch.empty_like

# Every tracer shows in one of these, which are quick to ask.
_dispatch_modes = torch._C._len_torch_dispatch_stack
_function_modes = torch._C._len_torch_function_stack
_is_jit_tracing = torch._C._is_tracing

# The public call builds a Stream object, which takes as long as a launch.
_current_stream = getattr(
    torch._C, "_cuda_getCurrentRawStream", lambda i: torch.cuda.current_stream(i).cuda_stream
)


def check_whole(x: Any) -> None:
    """Refuses a parameter that DeepSpeed's ZeRO-3 has emptied, which looks like any empty one."""
    if (shape := getattr(x, "ds_shape", None)) is not None and x.shape != shape:
        raise ValueError(
            f"the tensor is ZeRO-3's placeholder for a parameter of shape {tuple(shape)}: make "
            "this call inside deepspeed.zero.GatheredParameters(parameter, modifier_rank=0)"
        )


def needs_dispatch(*tensors: Any) -> bool:
    """Whether a call on these tensors, or Nones, has to be an operator's.

    It has if a tracer or a mode is watching, or if a tensor is more than the memory that it shows.
    """
    if is_dynamo_compiling() or _dispatch_modes() or _function_modes() or _is_jit_tracing():
        return True
    for x in tensors:
        if x is not None and (
            type(x) is not _PLAIN or x.is_meta or not torch._C._has_storage(x) or x._is_zerotensor()
        ):
            return True
    return False


def _check_modes() -> None:
    """A tracer would record the allocation of a result, but not its filling."""
    keys = torch._C._TorchDispatchModeKey
    if (
        _is_jit_tracing()
        or any(map(torch._C._get_dispatch_mode, (keys.PROXY, keys.FAKE, keys.FUNCTIONAL)))
        or torch._ops._len_torch_dispatch_stack_pre_dispatch()  # type: ignore[no-untyped-call]
    ):
        raise TypeError(
            "torch.jit.trace, make_fx, torch.export and fake tensors cannot record this call: "
            "use hashlayer.torch's operators, or make the call before tracing"
        )


def _check(x: torch.Tensor) -> None:
    if type(x) is not _PLAIN:
        if type(x).__torch_dispatch__ is not _PLAIN.__torch_dispatch__:
            raise TypeError(
                f"a {type(x).__name__} has no memory of its own to read: pass a plain tensor, "
                "such as a DTensor's to_local(), or use hashlayer.torch"
            )
        check_whole(x)
    if _dispatch_modes() or _function_modes() or _is_jit_tracing():
        _check_modes()
    if x.layout is not _STRIDED or x.is_nested:
        raise TypeError("expected a dense tensor, not a sparse or nested one: use to_dense()")
    if x.dtype not in _TO_NUMPY:
        raise TypeError(
            f"{x.dtype} is not supported: expected float32 or float64 values, or integer IDs. "
            "A cast changes the hash, so make it yourself, as with x.float()"
        )


def _lend(x: torch.Tensor, is_new: bool = False) -> Native:
    if x.is_cuda:
        ordinal, dtype = x.get_device(), _TO_NUMPY[x.dtype]
        stream, unit = _current_stream(ordinal), dtype.itemsize
        return _core.borrow(
            x, x.data_ptr(), x.shape, x.stride(), unit, dtype, ordinal, stream, True, True
        )
    if not x.is_cpu:
        raise TypeError(f"expected a tensor on the CPU or a CUDA device, not on {x.device}")
    if x.dtype is _BFLOAT16:
        return np.asarray(_lend(x.detach().view(torch.int16))).view(_core.BFLOAT16)
    # An alias keeps the memory alive if the caller's tensor is set to other memory meanwhile.
    # numpy() would do so too, but would bar resizing the tensor ever after.
    return _core.from_dlpack(_to_dlpack(x if is_new else x.detach()))


def _lend_given(x: torch.Tensor) -> Native:
    """Lends a caller's tensor, which unlike a new one may have no memory behind it."""
    try:
        # C refuses a null address, but a view adds its offset to that.
        offset = x.storage_offset()
        if offset and x.data_ptr() == offset * x.element_size() and not x.is_meta:
            raise ValueError("the tensor's storage has been freed, as FSDP's is between uses")
        return _lend(x)
    except (RuntimeError, ValueError) as error:
        if not torch._C._are_functorch_transforms_active():
            raise
        raise TypeError(
            "a tensor has no memory of its own inside torch.func's transforms: use hashlayer.torch"
        ) from error


class Tensor(Kind):
    """Each method steps out of torch.compile, which would otherwise put the allocation of a result
    in a graph without its filling. As a decorator, disable() would import Dynamo, taking seconds.
    """

    def borrow(self, x: Any) -> Native:
        if is_dynamo_compiling():
            return _untraced(self.borrow)(x)
        _check(x)
        return _lend_given(x.detach().resolve_neg() if x.is_neg() else x)

    def borrow_out(self, out: Any) -> Native:
        if is_dynamo_compiling():
            return _untraced(self.borrow_out)(out)
        _check(out)
        if out.requires_grad and torch.is_grad_enabled():
            raise ValueError("out requires grad: write it under torch.no_grad(), or detach it")
        if out.is_neg():
            raise ValueError("out is a lazily negated view: pass a plain tensor")
        return _lend_given(out)

    def wrote(self, out: Any, x: Any) -> None:
        if is_dynamo_compiling():
            _untraced(self.wrote)(out, x)
        elif not out.is_inference():  # so that autograd notices if it had saved the old values
            torch.autograd.graph.increment_version(out)

    def empty(
        self, x: Any, source: Native, shape: Shape | None, dtype: DType | None
    ) -> tuple[Any, Native]:
        if is_dynamo_compiling():
            return _untraced(self.empty)(x, source, shape, dtype)
        if shape is not None:
            result = x.new_empty(shape, dtype=None if dtype is None else _TO_TORCH[dtype])
        elif dtype is None:
            result = _empty_like(x)  # keywords would add half as much again
        else:
            result = _empty_like(x, dtype=_TO_TORCH[dtype])
        return result, _lend(result, is_new=True)


KIND = Tensor()
