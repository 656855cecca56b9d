"""Other libraries' types, without importing them. An array proves that its library is loaded."""

import functools
import sys
from typing import Any, Literal

# The first three are single columns, and the last two wrap another library's container.
Family = Literal["pandas", "polars", "pyarrow", "table", "expression", "narwhals", "xarray"]
COLUMNS = ("pandas", "polars", "pyarrow")

_FAMILIES: dict[str, Family] = {
    "pandas.Series": "pandas",
    "pandas.Index": "pandas",
    "pandas.api.extensions.ExtensionArray": "pandas",
    "pandas.DataFrame": "table",
    "polars.Series": "polars",
    "polars.DataFrame": "table",
    "polars.Expr": "expression",
    "pyarrow.Array": "pyarrow",
    "pyarrow.ChunkedArray": "pyarrow",
    "pyarrow.RecordBatch": "table",
    "pyarrow.Table": "table",
    "narwhals.Series": "narwhals",
    "narwhals.DataFrame": "narwhals",
    "xarray.DataArray": "xarray",
    "xarray.Variable": "xarray",
}


def loaded(module: str, name: str) -> Any:
    """A class, if its module is loaded. If not it has no instances, and nor has ()."""
    return getattr(sys.modules.get(module), name, ())


def family_of_class(cls: type) -> Family | None:
    for path, found in _FAMILIES.items():
        if issubclass(cls, loaded(*path.rsplit(".", 1))):
            return found
    return None


_cached_family = functools.lru_cache(256)(family_of_class)


def family(x: object) -> Family | None:
    """Which of the data frame libraries' containers `x` is, if any."""
    return _cached_family(type(x))  # type: ignore[arg-type]


def unwrap(x: Any) -> Any:
    """The container that a wrapper holds, whose own exports would convert it. Else `x`."""
    found = family(x)
    return x.to_native() if found == "narwhals" else x.data if found == "xarray" else x


def exports_arrow(x: object) -> bool:
    return hasattr(x, "__arrow_c_array__") or hasattr(x, "__arrow_c_stream__")


def exports_numpy(x: object) -> bool:
    return hasattr(x, "__array__") or hasattr(x, "__array_interface__")


def is_tensor(x: object) -> bool:
    return hasattr(type(x), "__dlpack__") or hasattr(x, "__cuda_array_interface__")
