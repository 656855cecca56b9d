"""This process's share of its node: how many threads, and which GPU."""

import contextlib
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

# Open MPI, MPICH and Intel MPI, MVAPICH, Cray PALS, torchrun, and last Slurm, inside which the
# others may be running.
_LOCAL_RANKS = (
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "PALS_LOCAL_RANKID",
    "LOCAL_RANK",
    "SLURM_LOCALID",
)
_LOCAL_SIZES = (
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",
    "MV2_COMM_WORLD_LOCAL_SIZE",
    "PALS_LOCAL_SIZE",
    "LOCAL_WORLD_SIZE",
    "SLURM_STEP_TASKS_PER_NODE",
)


def _first_number(*variables: str) -> int | None:
    """The number that begins the first of them to have one. Some hold lists, as in "4(x2),3"."""
    found = (re.match(r"\s*([0-9]{1,9})", os.environ.get(name, "")) for name in variables)
    return next((int(match[1]) for match in found if match), None)


def own_gpu(count: int) -> int:
    """Ranks on one node take its `count` GPUs in turn."""
    return (_first_number(*_LOCAL_RANKS) or 0) % count


def _quotas(root: Path) -> Iterator[float]:
    """The CPUs' worth of time that each of this process's cgroups, and their ancestors, allows."""
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        inner = Path(group.lstrip("/"))
        for ancestor in (inner, *inner.parents):
            folder = root / "sys/fs/cgroup" / controllers / ancestor
            with contextlib.suppress(OSError, ValueError):  # no such file, or a quota of "max"
                quota, period = map(int, " ".join((folder / f).read_text() for f in files).split())
                if quota > 0:
                    yield quota / period


def default_threads(most: int, root: Path = Path("/")) -> int:
    """HASHLAYER_NUM_THREADS, or else as many as can run without crowding anyone."""
    if asked := os.environ.get("HASHLAYER_NUM_THREADS", "").strip():
        if not (asked.isdecimal() and 1 <= int(asked) <= most):
            raise ValueError(f"HASHLAYER_NUM_THREADS must be from 1 to {most}, not {asked!r}")
        return int(asked)

    own = os.sched_getaffinity(0)
    shared = len(own)
    with contextlib.suppress(OSError):  # a launcher that binds its ranks keeps all their CPUs
        shared = len(own | os.sched_getaffinity(os.getppid()))
    with contextlib.suppress(OSError):
        shared = min([shared, *map(math.ceil, _quotas(root))])
    share = shared // (_first_number(*_LOCAL_SIZES) or 1)
    return max(1, min(len(own), share, _first_number("OMP_NUM_THREADS") or most, most))
