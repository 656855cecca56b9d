"""Runs test code on real torch.distributed processes, which share one import of PyTorch.

`run_worlds(path, "name", [1, 2, 4])` runs the file at `path` in a fresh process, which then forks a
gloo world of each size in turn. Every rank calls the file's function of that name with a folder
that all the worlds share. The result is {size: what each rank returned}.
"""

import datetime
import pickle
import runpy
import tempfile
from pathlib import Path

from support import ROOT, run_python

TIMEOUT = 240
ENVIRONMENT = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "HASHLAYER_NUM_THREADS": "1"}


def run_worlds(path, name, sizes):
    with tempfile.TemporaryDirectory() as folder:
        script = f"import sys; sys.path.insert(0, {str(ROOT / 'tests')!r}); "
        script += "from support import gloo; gloo._main(*sys.argv[1:])"
        limit = TIMEOUT * len(sizes) + 60
        run_python("-c", script, path, name, folder, *sizes, env=ENVIRONMENT, timeout=limit)
        return {
            size: [pickle.loads(Path(folder, f"{size}.{r}").read_bytes()) for r in range(size)]
            for size in sizes
        }


def _rank(rank, size, function, folder):
    import torch.distributed as dist

    store = dist.FileStore(f"{folder}/store{size}", size)
    limit = datetime.timedelta(seconds=TIMEOUT)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=size, timeout=limit)
    Path(folder, f"{size}.{rank}").write_bytes(pickle.dumps(function(folder)))
    dist.barrier()
    dist.destroy_process_group()


def _main(path, name, folder, *sizes):
    """If a rank fails, start_processes() ends the others and raises its error."""
    from torch.multiprocessing import start_processes

    function = runpy.run_path(path)[name]
    for size in map(int, sizes):
        start_processes(_rank, (size, function, folder), size, start_method="fork")
