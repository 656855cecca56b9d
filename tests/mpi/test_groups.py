"""The door to MPI that every collective call goes through."""

import errno

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import _mpi
from support import run_script
from support.mpi import Ranks

three = Ranks(3)
NO_MPI = {"MPI4PY_LIBMPI": "no-such-library.so", "MPI4PY_MPIABI": None}


@three.test
def test_none_is_the_world(comm):
    group = _mpi.resolve(None)
    assert (group.comm, group.rank, group.size) == (comm, comm.rank, 3)


@three.test
def test_the_duplicate_is_made_once_and_freed_with_the_original(comm):
    from mpi4py import MPI

    own = comm.Dup()
    group = _mpi.resolve(own)
    group.agree()
    private = group.channel.comm
    assert private.Compare(own) == MPI.CONGRUENT
    assert _mpi.resolve(own).channel.comm is private
    own.Free()
    assert not private
    with pytest.raises(ValueError, match="freed"):
        group.agree()


@three.test
def test_an_error_on_one_rank_is_raised_on_all(comm):
    with pytest.raises(OverflowError, match=r"too big \(on rank 1\)"):
        _mpi.resolve(comm).agree([None, OverflowError("too big"), TypeError("odd")][comm.rank])


@three.test
def test_errno_and_file_name_travel(comm):
    with pytest.raises(FileNotFoundError, match="rank 2") as info, _mpi.resolve(comm).agreement():
        if comm.rank == 2:
            raise OSError(errno.ENOENT, "missing", "x.npy")
    assert (info.value.errno, info.value.filename) == (errno.ENOENT, "x.npy")


@three.test
def test_other_ranks_get_the_nearest_built_in_type(comm):
    class Local(KeyError):
        pass

    group = _mpi.resolve(comm)
    with pytest.raises(KeyError) as info:
        group.agree(Local("k") if comm.rank == 1 else None)
    assert info.type is (Local if comm.rank == 1 else KeyError)
    with pytest.raises(ValueError, match="surrogates"), group.agreement():
        ("\ud800" * comm.rank).encode()


@three.test
def test_a_value_that_differs_is_named(comm):
    group = _mpi.resolve(comm)
    group.agree(shape=(2, 3), root=None)
    with pytest.raises(ValueError, match=r"root .* rank 0 has 0 and rank 2 has 1"):
        group.agree(shape=(2, 3), root=comm.rank // 2)


@three.test
def test_roots(comm):
    group = _mpi.resolve(comm)
    assert [group.check_root(root) for root in (None, 0, np.int8(2))] == [None, 0, 2]
    for root, error in ((3, ValueError), (-1, ValueError), (1.0, TypeError), (True, TypeError)):
        with pytest.raises(error, match="root must be"):
            group.check_root(root)


def test_one_process_works_without_an_mpi_library():
    source = """
        from hashlayer import _mpi
        group = _mpi.resolve(None)
        group.agree(root=0)
        print(group.comm, group.rank, group.size)
    """
    batch_script = {"SLURM_NTASKS": "4", "SLURM_PROCID": "0"}
    assert run_script(source, env=NO_MPI | batch_script) == "None 0 1"


@pytest.mark.parametrize(
    ("launcher", "variables"),
    [
        ("mpiexec", {"OMPI_COMM_WORLD_SIZE": "4"}),
        ("mpiexec", {"PMI_SIZE": "4"}),
        ("srun", {"SLURM_STEP_NUM_TASKS": "4"}),
    ],
)
def test_a_world_of_one_under_a_launcher_is_refused(monkeypatch, launcher, variables):
    monkeypatch.setattr(_mpi.groups, "mpi", lambda: None)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(ValueError, match=f"{launcher} started 4 processes.*: install one"):
        _mpi.resolve(None)


def test_self_works_alone_under_any_launcher_and_starts_no_mpi():
    source = """
        import sys
        counter, timer, grid = hl.Counter("self"), hl.Timer("self"), hl.Grid("self")
        counter.add("a", 3)
        timer.synchronize_and_start("b")
        timer.stop()
        a = hl.DistArray.from_blocks(np.arange(3), hl.Grid(grid.comm), "model_parallel")
        print(counter.aggregate()["a"].stats, list(timer.aggregate()), grid.sum(a.gather()))
        print(counter.comm, grid.comm, "mpi4py.MPI" in sys.modules)
    """
    printed = run_script(source, env={"WORLD_SIZE": "4", "RANK": "1"})
    assert printed == "{'sum': [3]} ['b'] [0 1 2]\nself self False"


@pytest.mark.parametrize("make", [hl.Counter, hl.Timer, hl.Grid])
def test_another_word_than_self_is_refused(make):
    with pytest.raises(TypeError, match=r"'self' to work alone.* not 'world\\x1b'"):
        make("world\x1b")
