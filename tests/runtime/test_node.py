"""A process's share of its node: its threads and its GPU."""

import os

import pytest

import hashlayer as hl
from hashlayer._runtime.node import default_threads, own_gpu
from support import run_script


@pytest.fixture
def node(monkeypatch, tmp_path):
    """default_threads() on a node of 16 CPUs, with the given mask, variables and files."""

    def threads(own=16, files=(), **variables):
        monkeypatch.setattr(os, "environ", dict(variables))
        monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(16 if pid else own)))
        for path, text in dict(files).items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
        return default_threads(1024, tmp_path)

    return threads


def test_default_respects_the_affinity_mask():
    script = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
    env = {"HASHLAYER_NUM_THREADS": None}
    assert run_script(script + "print(hl.get_num_threads())", env=env) == "1"


def test_default_respects_the_variables(node):
    assert node() == 16
    assert node(OMP_NUM_THREADS="3,2") == 3
    assert node(OMP_NUM_THREADS="64") == node(OMP_NUM_THREADS="many") == 16
    assert node(OMP_NUM_THREADS="3", HASHLAYER_NUM_THREADS="40") == 40
    with pytest.raises(ValueError, match="HASHLAYER_NUM_THREADS must be from 1 to 1024, not '0'"):
        node(HASHLAYER_NUM_THREADS="0")


def test_default_shares_the_node_with_other_ranks(node):
    assert node(OMPI_COMM_WORLD_LOCAL_SIZE="4") == 4
    assert node(own=4, MPI_LOCALNRANKS="4") == 4  # bound ranks are not divided twice
    assert node(own=8, SLURM_STEP_TASKS_PER_NODE="8(x2),3") == 2
    assert node(LOCAL_WORLD_SIZE="32") == 1


def test_default_respects_a_version_2_quota_on_an_ancestor(node):
    files = {
        "proc/self/cgroup": "0::/job/step\n",
        "sys/fs/cgroup/job/step/cpu.max": "max 100000\n",
        "sys/fs/cgroup/job/cpu.max": "550000 100000\n",
    }
    assert node(files=files) == 6
    assert node(files=files, MPI_LOCALNRANKS="2") == 3


def test_default_respects_a_version_1_quota(node):
    files = {
        "proc/self/cgroup": "5:memory:/box\n4:cpu,cpuacct:/box\n",
        "sys/fs/cgroup/cpu,cpuacct/box/cpu.cfs_quota_us": "-1\n",
        "sys/fs/cgroup/cpu,cpuacct/box/cpu.cfs_period_us": "100000\n",
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "200000\n",
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
    }
    assert node(files=files) == 2


def default_on_rank(comm):
    return hl.get_num_threads()


@pytest.mark.mpi
def test_real_ranks_do_not_crowd_the_node():
    from support.mpi import run_ranks

    env = {"OMPI_MCA_hwloc_base_binding_policy": "none", "HASHLAYER_NUM_THREADS": ""}
    assert sum(run_ranks(2, default_on_rank, env=env)) <= max(2, len(os.sched_getaffinity(0)))


def test_the_innermost_launcher_says_how_many_ranks_share_the_node(node):
    assert node(OMPI_COMM_WORLD_LOCAL_SIZE="1", LOCAL_WORLD_SIZE="8") == 2
    flux = {"FLUX_JOB_SIZE": "7", "FLUX_JOB_NNODES": "2", "SLURM_STEP_TASKS_PER_NODE": "1(x2)"}
    assert node(**flux) == 4
    assert node(**flux, MPI_LOCALNRANKS="2") == 8


@pytest.mark.parametrize(
    ("inner", "outer"),
    [
        ("LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK"),
        ("LOCAL_RANK", "MPI_LOCALRANKID"),
        ("LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK"),
        ("LOCAL_RANK", "PALS_LOCAL_RANKID"),
        ("LOCAL_RANK", "FLUX_TASK_LOCAL_ID"),
        ("OMPI_COMM_WORLD_LOCAL_RANK", "FLUX_TASK_LOCAL_ID"),
        ("MPI_LOCALRANKID", "SLURM_LOCALID"),
        ("FLUX_TASK_LOCAL_ID", "SLURM_LOCALID"),
    ],
)
def test_the_innermost_launcher_chooses_the_gpu(monkeypatch, inner, outer):
    monkeypatch.setattr(os, "environ", {outer: "1"})
    assert own_gpu(4) == 1
    os.environ[inner] = "7"
    assert own_gpu(4) == 3
