from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Rule: TypeAlias = tuple[int, bytes, int, bool, int, bytes, tuple[Any, ...] | None]
_Hashed: TypeAlias = tuple[NDArray[Any], NDArray[np.bool_] | None]

def hash_id(id: object, rule: _Rule, masking: bool, /) -> Any: ...
def hash_ids(
    ids: list[Any] | tuple[Any, ...] | range | NDArray[Any],
    rule: _Rule,
    masking: bool,
    mask: NDArray[np.bool_] | None = None,
    /,
) -> _Hashed: ...
def hash_arrow_ids(
    data: object, rule: _Rule, masking: bool, schema: object = None, /
) -> _Hashed: ...
def hash_ids_into(ids: object, rule: _Rule, out: object, /) -> None: ...
