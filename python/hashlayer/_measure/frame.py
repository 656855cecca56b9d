"""A report as a pandas DataFrame."""

from typing import Any

from hashlayer._measure.merged import MODES
from hashlayer._measure.node import Node

try:
    import pandas as pd
except ModuleNotFoundError as error:
    error.add_note("to_pandas() needs pandas: pip install pandas")
    raise


def _dtype(mode: str, values: list[Any], timed: bool) -> str:
    """Chooses a dtype that holds every value exactly, and has room for gaps."""
    if mode == "gather":
        return "object"
    if mode in ("mean", "std") or (timed and not mode.startswith("arg")):
        return "float64"
    return "Int64" if all(-(2**63) <= (value or 0) < 2**63 for value in values) else "object"


def to_pandas(report: Node) -> pd.DataFrame:
    rows = []
    for node in report.walk():
        name, stats = ".".join(node.path), node.stats
        for item, count in enumerate(node.counts):
            cells = {mode: values[item] for mode, values in stats.items()}
            rows.append({"name": name, "item": item, "count": count, **cells})
    columns = {
        key: pd.Series([row[key] for row in rows], dtype=dtype)
        for key, dtype in (("name", "str"), ("item", "int64"), ("count", "int64"))
    }
    for mode in MODES:
        if any(mode in row for row in rows):
            values = [row.get(mode) for row in rows]
            columns[mode] = pd.Series(values, dtype=_dtype(mode, values, report._timed))
    return pd.DataFrame(columns)
