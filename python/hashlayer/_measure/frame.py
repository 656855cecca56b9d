"""A report as a pandas DataFrame."""

from typing import Any

from hashlayer._measure.node import Node
from hashlayer._measure.summary import MODES

try:
    import pandas as pd
except ModuleNotFoundError as error:
    error.add_note("to_pandas() needs pandas: pip install pandas")
    raise


def _dtype(column: str, values: list[Any], timed: bool) -> str:
    """Chooses a dtype that holds every value exactly, and has room for gaps."""
    if column == "gather":
        return "object"
    if column in ("mean", "std", "imbalance") or (timed and column in ("min", "max", "sum")):
        return "float64"
    return "Int64" if all(-(2**63) <= (value or 0) < 2**63 for value in values) else "object"


def to_pandas(report: Node) -> pd.DataFrame:
    of_name = ["imbalance", "top_rank", *["calls"] * report._timed]
    rows = []
    for path, node in report._dotted():
        entry = node._entry()
        stats = node._stats(entry)
        shared: dict[str, float | None] = {"calls": entry.calls.max if entry.calls else None}
        if entry.total:
            shared |= {"imbalance": entry.total.imbalance, "top_rank": entry.total.argmax}
        for item, summary in enumerate(entry.items):
            cells = {mode: values[item] for mode, values in stats.items()}
            rows.append({"name": path, "item": item, "count": summary.ranks, **cells, **shared})
    columns = {
        key: pd.Series([row[key] for row in rows], dtype=dtype)
        for key, dtype in (("name", "str"), ("item", "int64"), ("count", "int64"))
    }
    for column in [mode for mode in MODES if any(mode in row for row in rows)] + of_name:
        values = [row.get(column) for row in rows]
        columns[column] = pd.Series(values, dtype=_dtype(column, values, report._timed))
    return pd.DataFrame(columns)
