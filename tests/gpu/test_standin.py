"""The stand-in driver runs the extension's own PTX, and a fault planted there does not pass."""

import ctypes
import re
from pathlib import Path

import numpy as np
import pytest

import hashlayer as hl
from support import ROOT, gpu, run_python, run_script
from support.ptx import ptx_module, run_ptx, shipped_ptx

pytestmark = pytest.mark.gpu
HASH = """if True:
    import numpy as np, hashlayer as hl
    x = np.arange(8, dtype=np.float32)
    try:
        same = hl.uniform_hash(hl.DeviceArray(x)).numpy() == hl.reference.uniform_hash(x)
        print("right" if same.all() else "wrong")
    except hl.DeviceError as error:
        print(error)
"""
VECTOR_ACCESS = r"(%s\.global\S*\.v4\.[^[]*\[%%\w+)\]"


@pytest.fixture(autouse=True)
def needs_standin():
    gpu.standin()


@pytest.mark.parametrize(
    ("pattern", "planted", "outcome", "complaint"),
    [
        (r"\bret;", "exit;", "right", ""),
        (r"mad\.lo\.u32", "mad.hi.u32", "wrong", ""),
        (r"(shf\.l\.wrap\.b32 .*), 7;", r"\1, 8;", "wrong", ""),
        (VECTOR_ACCESS % "ld", r"\1+16]", "CUDA_ERROR_ILLEGAL_ADDRESS", "out of bounds in hl_"),
        (VECTOR_ACCESS % "st", r"\1+-16]", "CUDA_ERROR_ILLEGAL_ADDRESS", "out of bounds in hl_"),
        (VECTOR_ACCESS % "st", r"\1+-4]", "CUDA_ERROR_MISALIGNED_ADDRESS", "misaligned access"),
        (r"\bret;", "bar.sync 0; ret;", "CUDA_ERROR_INVALID_PTX", "bar.sync 0: this instruction"),
    ],
    ids=["harmless", "inline PTX", "rotation", "overread", "underwrite", "misaligned", "unknown"],
)
def test_a_change_to_the_shipped_ptx_shows(tmp_path, pattern, planted, outcome, complaint):
    ptx = shipped_ptx()
    kernel = re.search(r"\.entry hl_uniform_dense_float32\(.*?(?=\.entry|\Z)", ptx, re.DOTALL)[0]
    changed, count = re.subn(pattern, planted, kernel)
    assert count > 0
    (tmp_path / "planted.ptx").write_text(ptx.replace(kernel, changed))
    done = run_python("-c", HASH, env={"STANDIN_PTX": str(tmp_path / "planted.ptx")})
    assert outcome in done.stdout and complaint in done.stderr


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("sin.approx.f32 %r, %r", "this instruction is not in"),
        ("add.f32 %r, %r, %r", "this instruction is not in"),  # which ptxas may fuse
        ("add.sat.s32 %r, %r, %r", "this instruction is not in"),
        ("ld.shared.u32 %r, [%r]", "this instruction is not in"),
        ("add.s32 %r, %r", "it should have 3 operands"),
        ("mov.u32 %r, %laneid", "%laneid is no operand"),
        ("mov.u64 %r, 0", "%r cannot hold"),
        ("st.param.u32 [args], %r", "these operands"),
        (".local .align 4 .b8 depot[8]", "this directive"),
    ],
)
def test_ptx_whose_meaning_is_not_known_is_refused_aloud(capfd, statement, reason):
    with pytest.raises(AssertionError, match="cuModuleLoadData gave 218"):
        run_ptx(ptx_module(f".reg .b32 %r; {statement};"))
    assert f"{statement}: {reason}" in capfd.readouterr().err


def run_apart(module):
    """What a process printed on stderr as it ran a module. A fault spoils a context for good."""
    script = f"from support.ptx import run_ptx; run_ptx({module!r})"
    script = f"import sys; sys.path.append({str(ROOT / 'tests')!r}); {script}"
    return run_python("-c", script, check=False).stderr


@pytest.mark.parametrize(
    ("statement", "complaint", "status"),
    [
        ("ld.param.u32 %r, [args+16]", "an access out of bounds", 700),
        ("ld.param.u32 %r, [args]; div.u32 %r, 1, %r", "a division by zero", 719),
    ],
)
def test_a_faulty_thread_is_named(statement, complaint, status):
    printed = run_apart(ptx_module(f".reg .b32 %r; {statement};"))
    assert f"{complaint} in kernel, block 0, thread 0" in printed
    assert f"cuCtxSynchronize gave {status}" in printed


def test_a_later_process_compiles_nothing():
    script = """
        import resource
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        hl.uniform_hash(0.0, device="cuda")
        print(resource.getrusage(resource.RUSAGE_CHILDREN) == before)
    """
    run_script(script)
    assert run_script(script) == "True"


@pytest.mark.parametrize(("ulps", "same"), [(-1, True), (1, True), (2**16, False)])
def test_normal_tables_bear_the_error_that_the_isa_allows_a_reciprocal(ulps, same):
    script = """
        cpu, cuda = (hl.RandomTable(7, "normal", "float32", place) for place in ("cpu", "cuda"))
        print(np.array_equal(cuda[:1000, :256].numpy(), cpu[:1000, :256]))
    """
    assert run_script(script, env={"STANDIN_RCP_ULPS": str(ulps)}) == str(same)


@pytest.mark.parametrize(("driver", "loads"), [(12040, False), (12090, False), (13000, True)])
def test_only_a_driver_of_cuda_13_loads_its_fatbin(monkeypatch, driver, loads):
    if hl._core.gpu_build()[0] != 13000:
        pytest.skip("needs a build with CUDA 13.0")
    extension = Path(hl._core.__file__).read_bytes()
    fatbin = np.frombuffer(extension[extension.index(b"\x50\xed\x55\xba\x01\x00") :], "u1")
    monkeypatch.setenv("STANDIN_VERSION", str(driver))
    with gpu.context():
        status = gpu.driver().cuModuleLoadData(ctypes.byref(ctypes.c_void_p()), fatbin.ctypes)
    assert (status == 0) == loads
