from typing import Any

__all__ = ["_table_fill"]

def _table_fill(
    key: bytes,
    normal: bool,
    scaling: tuple[float, float, float],
    ids: Any,
    rows: tuple[int, int],
    columns: tuple[int, int, int],
    out: Any,
    device: str,
    /,
) -> None: ...
