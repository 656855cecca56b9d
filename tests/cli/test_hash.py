"""python -m hashlayer hash"""

import contextlib
import io
import itertools
import os
import re
from unittest import mock

import numpy as np
import pytest

import hashlayer as hl
from hashlayer._cli import main
from support import assert_same_bits, run_python, run_script
from support.distributed import (
    LAYOUTS,
    file_size_limit,
    message_limit,
    noise,
    on_rank_0,
    shared_folder,
)
from support.mpi import Ranks, mpiexec

four = Ranks(4)
X = noise((37, 3, 5))


def run(*arguments):
    """The status, output and error output of the command, run in this process."""
    with (
        mock.patch("sys.argv", ["hashlayer", "hash", *map(str, arguments)]),
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.redirect_stderr(io.StringIO()) as err,
    ):
        status = main()
    return status, out.getvalue(), err.getvalue()


@four.test
def test_every_kind_of_file_gives_the_same_hashes_in_any_layout(comm):
    arrays = [
        X,
        np.asfortranarray(X),
        noise((2, 90), ">f8"),
        noise((99,)),
        noise(()),
        X[:0],
        X[:, :0],
    ]
    options = [[], *(["--layout", layout] for layout in LAYOUTS)]
    with shared_folder(comm) as folder, message_limit(160):
        for x, layout in itertools.product(arrays, options):
            on_rank_0(comm, np.save, folder / "x.npy", x)
            assert run(folder / "x.npy", folder / "x.npy", "-q", *layout) == (0, "", "")
            y = np.load(folder / "x.npy")
            assert_same_bits(y, hl.reference.uniform_hash(x))
            assert y.dtype.isnative


@four.test
def test_the_layout_decides_who_hashes_what(comm):
    with shared_folder(comm) as folder:
        on_rank_0(comm, np.save, folder / "x.npy", X)
        for layout in LAYOUTS:
            _, tables, bar = run(folder / "x.npy", folder / "y.npy", "--layout", layout)
            if comm.rank > 0:
                assert tables == bar == ""
                continue
            sizes = [hl.reference.shard(X, layout, rank, 4).size for rank in range(4)]
            assert re.search(f"entries hashed +{min(sizes)} +{max(sizes)} +{X.size} ", tables)


@four.test
def test_a_failure_is_told_once_and_leaves_the_old_output(comm):
    with shared_folder(comm) as folder, message_limit(160):
        for name, x in {"x": X, "ids": np.arange(5), "cut": X, "y": np.ones(2)}.items():
            on_rank_0(comm, np.save, folder / f"{name}.npy", x)
        on_rank_0(comm, os.truncate, folder / "cut.npy", 200)
        for name, options, words in [
            ("absent", [], "No such file"),
            ("cut", [], "truncated"),
            ("ids", [], "float32 or float64, not int64"),
            ("x", ["--device", "tpu"], "tpu"),
            ("x", ["--device", "cuda:99"], "on rank"),
            ("x", [], r"too large \(on rank 3\)"),
            ("x", ["--layout", "model_parallel"], r"too large \(on rank 3\)"),
        ]:
            with file_size_limit(1000) if comm.rank == 3 else contextlib.nullcontext():
                status, out, err = run(folder / f"{name}.npy", folder / "y.npy", "-q", *options)
            assert (status, out) == (1, "")
            assert re.fullmatch(f"hashlayer: error: .*{words}.*\n" if comm.rank == 0 else "", err)
            assert np.load(folder / "y.npy").tolist() == [1, 1]
        comm.Barrier()
        assert len(os.listdir(folder)) == 4


@pytest.mark.mpi
@pytest.mark.parametrize(
    ("ranks", "device"), [(0, "cpu"), (2, "cpu"), pytest.param(2, "cuda", marks=pytest.mark.gpu)]
)
def test_it_runs_alone_and_under_mpiexec_with_a_bar_and_tables(tmp_path, ranks, device):
    np.save(tmp_path / "x.npy", X)
    line = "-m", "hashlayer", "hash", tmp_path / "x.npy", tmp_path / "y.npy", "--device", device
    if ranks:
        status, output = mpiexec(ranks, *line)
    else:
        done = run_python(*line)
        status, output = done.returncode, done.stdout + done.stderr
    assert status == 0, output
    assert_same_bits(np.load(tmp_path / "y.npy"), hl.reference.uniform_hash(X))
    assert "100%" in output
    assert all(output.count(name) == 1 for name in ("bytes read", "bytes written", "total"))


@four.test
def test_a_file_with_a_second_array_is_not_replaced_by_the_hash_of_its_first(comm):
    with shared_folder(comm) as folder:
        path, link, stream = folder / "x.npy", folder / "link.npy", io.BytesIO()
        for x in X, X[:2]:
            np.save(stream, x)
        on_rank_0(comm, path.write_bytes, stream.getvalue())
        on_rank_0(comm, link.symlink_to, path)
        for output, expected, words in [
            (path, 1, "error: .* 248 more bytes .* would delete"),
            (link, 1, "error: .* 248 more bytes .* would delete"),
            (folder / "y.npy", 0, "warning: .* 248 more bytes .* not hashed"),
        ]:
            status, _, err = run(path, output, "-q")
            assert status == expected
            assert re.search(words, err) if comm.rank == 0 else not err
        assert path.read_bytes() == stream.getvalue()
        assert_same_bits(np.load(folder / "y.npy"), hl.reference.uniform_hash(X))


@four.test
def test_paths_and_options_reach_the_terminal_escaped_and_short(comm):
    with shared_folder(comm) as folder:
        ids, x = folder / "\x1b[2J\x9b.npy", folder / "x.npy"
        on_rank_0(comm, np.save, ids, np.arange(3))
        on_rank_0(comm, np.save, x, X)
        for line in (
            (ids, x),
            (x, ids / "y"),
            ("\x1b" * 10**5, x),
            (x, x, "--device", "\x1b" * 10**5),
        ):
            status, _, err = run(*line)
            assert status == 1 and len(err) < 2100 and err[:-1].isprintable()
            assert "\\x1b" in err or comm.rank > 0


def test_an_unknown_argument_is_escaped(capsys):
    with (
        mock.patch("sys.argv", ["hashlayer", "hash", "a", "b", "\x1b[2J"]),
        pytest.raises(SystemExit),
    ):
        main()
    assert capsys.readouterr().err.endswith("unrecognized arguments: \\x1b[2J\n")


@pytest.mark.heavy
@pytest.mark.memory
@pytest.mark.parametrize("options", [[], ["--layout", "model_parallel"]], ids=["blocks", "slabs"])
def test_a_file_may_be_larger_than_memory(tmp_path, options):
    """The process may grow by a quarter of the file's size."""
    x = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", "float32", (2**10, 2**17))
    x[::500, ::50_000] = 1.5
    x.flush()
    arguments = ["hash", str(tmp_path / "x.npy"), str(tmp_path / "y.npy"), "-q", *options]
    run_script(f"""
        import resource, sys, tqdm
        sys.modules["mpi4py"] = None
        from hashlayer._cli import main
        hl.set_num_threads(1)
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + {x.nbytes // 4},) * 2)
        sys.argv[1:] = {arguments!r}
        sys.exit(main())
    """)
    y = np.load(tmp_path / "y.npy", mmap_mode="r")
    assert_same_bits(y[::100, ::10_000], hl.reference.uniform_hash(x[::100, ::10_000]))
    (tmp_path / "y.npy").unlink()
