"""Initializers whose values exist already: in a number, an array or a file."""

from __future__ import annotations

import base64
import hashlib
import math
import os
from dataclasses import dataclass
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from hashlayer import _io
from hashlayer._arrays import to_host
from hashlayer._arrays.host import Leaves
from hashlayer._distributed import stream
from hashlayer._distributed.placement import Placement
from hashlayer._io import npy
from hashlayer._messages import shorten, show
from hashlayer.init._base import Initializer, _cast, _public, _real, _Whole


class _Given(Initializer):
    """Its values exist already."""

    def _array(self, whole: _Whole) -> NDArray[Any]:
        """All the values, in `whole`'s shape and any real dtype, without a copy if possible."""
        raise NotImplementedError

    def _shard(self, whole: _Whole, placement: Placement) -> NDArray[Any]:
        """This rank's values, in `whole`'s dtype. They may be a read-only view. Collective."""
        with placement.group.agreement():
            matrix = self._array(whole).reshape(tuple(map(len, placement.whole)))
            shard = matrix[placement.index].reshape(placement.local_shape)
            return _cast(shard, whole.dtype)


def _check_fit(shape: tuple[int, ...], whole: _Whole, source: str) -> None:
    if shape not in (whole.shape, (math.prod(whole.shape),)):
        raise ValueError(
            f'{source} must have the shape of the whole of weights "{shorten(whole.name)}", '
            f"{show(whole.shape)}, or be a flat list of their {math.prod(whole.shape)} entries, "
            f"but has shape {shape}"
        )


@_public
@final
@dataclass(frozen=True, eq=False)
class Constant(_Given):
    """Every entry is `value`."""

    value: float = 0.0
    _unbounded = ("value",)

    def _check_fields(self) -> None:
        self._settle(value=_real(self.value, "value", finite=False))

    def _array(self, whole: _Whole) -> NDArray[Any]:
        return np.broadcast_to(_cast(self.value, whole.dtype, "value"), whole.shape)


@_public
@final
@dataclass(frozen=True, eq=False, repr=False, init=False)
class Values(_Given):
    """A copy of `values`: the whole tensor's entries, in its shape or flat in C order."""

    values: NDArray[np.float64]

    def __init__(self, values: Any) -> None:
        if isinstance(values, np.ma.MaskedArray):
            raise TypeError("values must not be a masked array: use its filled()")
        is_list = isinstance(values, list | tuple)  # which may mix types, as all become float64
        array = np.asarray(Leaves(values).lists) if is_list else to_host(values)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"values must be real numbers, not {shorten(array.dtype)}")
        data = _cast(array, np.dtype(np.float64), "values").tobytes()  # which nobody can write
        self._settle(values=np.frombuffer(data).reshape(array.shape))

    def _arguments(self) -> dict[str, Any]:
        data = base64.b64encode(self.values.tobytes()).decode()
        return {"shape": list(self.values.shape), "float64": data}

    @classmethod
    def _rebuild(cls, /, *, shape: list[int], float64: str) -> Initializer:  # type: ignore[override]
        return cls(np.frombuffer(base64.b64decode(float64, validate=True)).reshape(shape))

    def _identity(self) -> str:
        digest = hashlib.blake2b(self.values.reshape(-1).data, digest_size=16).hexdigest()
        return f"Values(<shape {self.values.shape}, digest {digest}>)"

    def _array(self, whole: _Whole) -> NDArray[Any]:
        _check_fit(self.values.shape, whole, "values")
        return self.values.reshape(whole.shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return Values, (self.values,)

    def __repr__(self) -> str:
        few = self.values.size <= 16
        return f"Values({self.values.tolist() if few else f'<shape {self.values.shape}>'})"


@_public
@final
@dataclass(frozen=True, eq=False, init=False)
class NumpyFile(_Given):
    """The whole tensor's entries, in its shape or flat, from the .npy file at `path`.

    The file may have any real dtype and order. It is read when weights are made. Ranks share the
    reading, and none holds all of it.
    """

    path: str

    def __init__(self, path: _io.Path) -> None:
        self._settle(path=os.fsdecode(path))

    def _check_header(self, header: npy.Header, whole: _Whole) -> None:
        if header.dtype.kind not in "biuf":
            raise TypeError(
                f"{shorten(self.path)} must hold real numbers, not {shorten(header.dtype)}"
            )
        _check_fit(header.shape, whole, shorten(self.path))

    def _array(self, whole: _Whole) -> NDArray[Any]:
        with _io.reading(self.path) as file:
            header = npy.read_header(file)
        self._check_header(header, whole)
        return np.load(self.path, mmap_mode="r", allow_pickle=False).reshape(whole.shape)

    def _shard(self, whole: _Whole, placement: Placement) -> NDArray[Any]:
        group = placement.group
        with _io.reading(self.path, group) as file:
            header = npy.read_header(file, group)
            self._check_header(header, whole)  # the ranks have agreed on both, so all raise
            shard = stream.read_shard(
                placement,
                header.dtype,
                stream.shifted(file.read_into, header.size),
                fortran_order=header.fortran_order and len(header.shape) > 1,
            )
        with group.agreement():
            return _cast(shard, whole.dtype, f"the values in {shorten(self.path)}")
