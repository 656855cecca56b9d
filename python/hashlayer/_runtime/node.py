"""This process's share of its node: how many threads, and which GPU."""

import contextlib
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

from hashlayer._messages import show

# Where launchers put a process's rank on its node, and the number of ranks there. A launcher
# inherits the variables of the one that started it, so the innermost comes first.
_LAUNCHERS = {
    "LOCAL_RANK": "LOCAL_WORLD_SIZE",  # torchrun
    "OMPI_COMM_WORLD_LOCAL_RANK": "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALRANKID": "MPI_LOCALNRANKS",  # MPICH and Intel MPI
    "MV2_COMM_WORLD_LOCAL_RANK": "MV2_COMM_WORLD_LOCAL_SIZE",
    "PALS_LOCAL_RANKID": "PALS_LOCAL_SIZE",
}


def _first_number(*variables: str) -> int | None:
    """The number that begins the first variable to have one. Some hold lists, as in "4(x2),3"."""
    found = (re.match(r"\s*([0-9]{1,9})", os.environ.get(name, "")) for name in variables)
    return next((int(match[1]) for match in found if match), None)


def own_gpu(count: int) -> int:
    """Ranks on one node take its `count` GPUs in turn. Flux may run inside Slurm."""
    return (_first_number(*_LAUNCHERS, "FLUX_TASK_LOCAL_ID", "SLURM_LOCALID") or 0) % count


def _ranks_on_node() -> int:
    """Flux states only the size of the whole job, which it spreads evenly over the nodes."""
    flux = (_first_number("FLUX_JOB_SIZE") or 0) / (_first_number("FLUX_JOB_NNODES") or 1)
    slurm = _first_number("SLURM_STEP_TASKS_PER_NODE")
    return _first_number(*_LAUNCHERS.values()) or math.ceil(flux) or slurm or 1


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
    """HASHLAYER_NUM_THREADS, or else this rank's share of the CPUs that its launcher may use."""
    if asked := os.environ.get("HASHLAYER_NUM_THREADS", "").strip():
        if not (asked.isdecimal() and 1 <= int(asked) <= most):
            raise ValueError(f"HASHLAYER_NUM_THREADS must be from 1 to {most}, not {show(asked)}")
        return int(asked)

    own = os.sched_getaffinity(0)
    shared = len(own)
    with contextlib.suppress(OSError):  # a launcher that binds its ranks keeps all their CPUs
        shared = len(own | os.sched_getaffinity(os.getppid()))
    with contextlib.suppress(OSError):
        shared = min([shared, *map(math.ceil, _quotas(root))])
    share = shared // _ranks_on_node()
    return max(1, min(len(own), share, _first_number("OMP_NUM_THREADS") or most, most))
