from typing import Any

def shard_patch(
    samples: int, features: int, ranks: int, height: int, rank: int, /
) -> tuple[range, range]: ...
def patch_overlap(a: tuple[range, range], b: tuple[range, range], /) -> tuple[range, range]: ...
def copy_patch(
    part: tuple[range, range],
    target: Any,
    wanted: tuple[range, range],
    source: Any,
    held: tuple[range, range],
    /,
) -> None: ...
