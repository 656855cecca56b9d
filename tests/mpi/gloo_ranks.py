"""Runs each `check_` function on three real gloo processes, and prints the names that pass.

The processes are forked, so that PyTorch is imported once, and get torchrun's variables.
"""

import contextlib
import datetime
import gc
import io
import json
import multiprocessing
import os
import sys
import time
import weakref
from pathlib import Path
from unittest import mock

import pytest
import torch
import torch.distributed as dist

sys.path.insert(0, str(Path(__file__).parents[1]))

import hashlayer as hl
from hashlayer import _mpi
from hashlayer._mpi import torch_channel
from support.faults import fail_at_every_step
from support.programs import check, random_program

SIZE = 3


def check_random_programs_match_the_plain_statement(world):
    for seed in range(9):
        check(world, random_program(seed, SIZE), [0, 2, None][seed % 3])


def check_messages_too_large_for_one_call_go_in_pieces(world):
    with mock.patch.object(_mpi.channel, "PIECE_BYTES", 600):
        check(world, random_program(1, SIZE), None)
    items = [[("append", "a", i * rank, ["sum"]) for i in range(6000)] for rank in range(SIZE)]
    check(world, items, 1)


def check_ranks_are_numbered_within_a_subgroup(world):
    pair = dist.new_group([1, 2])
    if world.rank() == 0:
        with pytest.raises(TypeError, match="process group that holds this rank"):
            hl.Counter(pair)
    else:
        assert hl.Counter(pair).comm is pair
        for root in (0, 1):
            check(pair, random_program(2, 2), root)


def check_a_timer_synchronizes_and_prints_on_rank_0(world):
    timer, printed = hl.Timer(world), io.StringIO()
    time.sleep(0.05 * world.rank())
    arrived = torch.tensor(time.monotonic(), dtype=torch.float64)
    timer.synchronize_and_start("step")
    left = time.monotonic()
    timer.stop("gather")
    dist.all_reduce(arrived, dist.ReduceOp.MAX)
    assert left >= arrived.item()
    timer.aggregate_and_print(hl.JsonPrinter(printed))
    assert (
        "step" in json.loads(printed.getvalue())["data"]["root"]
        if world.rank() == 0
        else not printed.tell()
    )


def check_a_timer_counts_calls_and_saves_every_ranks_trace(world):
    timer = hl.Timer(world, trace=True)
    for _ in range(1 + world.rank()):
        timer("step", append=True)(list)()
    assert timer.aggregate(None)["step"].calls == SIZE
    path = Path(sys.argv[1], "trace.json")
    timer.save_trace(path)
    events = json.loads(path.read_bytes())["traceEvents"]
    assert sorted(event["pid"] for event in events if event["ph"] == "X") == [0, 1, 1, 2, 2, 2]


def check_a_mistake_on_one_rank_raises_on_all(world):
    counter, timer = hl.Counter(world), hl.Timer(world)
    for wrong, kind, words in [
        (lambda: counter.aggregate(3), ValueError, r"from 0 to 2.*\(on rank 1\)"),
        (lambda: counter.aggregate(1), ValueError, "root must be the same"),
        (timer.aggregate, ValueError, "Counter.aggregate.*Timer.aggregate"),
        (lambda: hl.Timer(world, sync=sys.exit).synchronize_and_start("a"), SystemExit, None),
    ]:
        with pytest.raises(kind, match=words):
            (wrong if world.rank() == 1 else counter.aggregate)()


def check_a_fault_at_any_step_raises_on_all(world):
    def everyones(value):
        values = [None] * SIZE
        dist.all_gather_object(values, value)
        return values

    counter = hl.Counter(world)
    counter.add(f"only{world.rank()}", 1, "gather")
    assert fail_at_every_step(_mpi.resolve(world), {"aggregate": counter.aggregate}, everyones) > 50


def check_the_remedies_that_the_errors_name_work(world):
    with pytest.raises(ValueError, match=r"torchrun started 3.*group\.WORLD.*comm='self'"):
        hl.counter().aggregate()
    with pytest.raises(ValueError, match=r"torchrun started 3.*mpiexec.*comm='self'"):
        hl.Grid()
    with pytest.raises(TypeError, match="must be an mpi4py communicator, 'self'"):
        hl.Grid(world)
    for comm, total in (torch.distributed.group.WORLD, 3), ("self", 1):
        counter = hl.Counter(comm=comm)
        counter.add("a")
        assert counter.aggregate(None)["a"].stats == {"sum": [total]}
    assert hl.Grid(comm="self").width == 1


def check_pytorchs_modes_do_not_matter(world):
    group = dist.new_group()
    for mode in torch.inference_mode(), torch.device("meta"), contextlib.nullcontext():
        with mode:
            check(group, random_program(0, SIZE), None)


def check_a_group_without_the_host_sends_from_its_accelerator(world):
    """Only the choice is checked: NCCL itself needs a GPU for each rank."""
    for config, bound, expected in [
        ("cpu:gloo,cuda:nccl", None, "cpu"),
        ("cuda:nccl", None, "cuda"),
        ("cuda:nccl", torch.device("cuda:1"), "cuda:1"),
    ]:
        with mock.patch.object(dist, "get_backend_config", return_value=config):
            assert str(torch_channel._device_for(mock.Mock(bound_device_id=bound))) == expected


def check_a_destroyed_group_is_refused_and_not_kept_alive(world):
    group = dist.new_group()
    counter, watcher = hl.Counter(group), weakref.ref(group)
    counter.aggregate()
    dist.destroy_process_group(group)
    with pytest.raises(ValueError, match="has been destroyed"):
        counter.aggregate()
    del counter, group
    gc.collect()
    assert watcher() is None


def serve(rank, folder):
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(SIZE))
    sys.modules["mpi4py"] = None
    store, limit = dist.FileStore(f"{folder}/store", SIZE), datetime.timedelta(seconds=60)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=SIZE, timeout=limit)
    for name, function in globals().items():
        if name.startswith("check_"):
            function(dist.group.WORLD)
            dist.barrier()
            if rank == 0:
                print(name, flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    fork = multiprocessing.get_context("fork")
    ranks = [fork.Process(target=serve, args=(rank, sys.argv[1])) for rank in range(SIZE)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
    sys.exit(any(process.exitcode for process in ranks))
