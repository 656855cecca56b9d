"""Each fault names its cause and its remedy, and leaks nothing."""

import ctypes
import gc

import numpy as np
import pytest

import hashlayer as hl
from support import assert_same_bits, gpu, run_python, run_script

REPORT = """
    try:
        hl.uniform_hash(np.zeros(3), device="cuda")
    except hl.DeviceError as error:
        print(error)
    print(hl.cuda.is_available(), hl.uniform_hash(0.0) == hl.reference.uniform_hash(0.0))
    hl.show_config()
"""


def assert_unusable(env, *words):
    message, verdict, config = run_script(REPORT, env=env).split("\n", 2)
    assert [word for word in (*words, "device='cpu'") if word not in message] == [], message
    assert verdict == "False True"
    assert f"unusable: {message}" in config


def test_no_driver():
    env = {"LD_LIBRARY_PATH": None}
    probe = "import ctypes; ctypes.CDLL('libcuda.so.1')"
    if not hl.cuda.architectures():
        assert_unusable(env, "built without CUDA", "reinstall")
    elif run_python("-c", probe, env=env, check=False).returncode:
        assert_unusable(env, "no NVIDIA driver", "libcuda.so.1", "install one")
    else:
        pytest.skip("this machine has a driver")


def test_the_cpu_never_opens_the_driver():
    script = """
        hl.UniformHash(device="cuda:3").type_name, hl.cuda.architectures()
        hl.uniform_hash(np.zeros(10**6))
        print("libcuda" in open("/proc/self/maps").read())
    """
    assert run_script(script) == "False"


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("STANDIN_DEVICES", "0", ["CUDA_ERROR_NO_DEVICE", "CUDA_VISIBLE_DEVICES"]),
        ("STANDIN_INIT_ERROR", "803", ["CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "nvidia-smi"]),
        ("STANDIN_INIT_ERROR", "3", ["cuInit gave CUDA_ERROR_NOT_INITIALIZED", "nvidia-smi"]),
        ("STANDIN_INIT_ERROR", "34", ["CUDA_ERROR_STUB_LIBRARY"]),
        ("STANDIN_VERSION", "10020", ["too old", "CUDA 10.2", "Update the driver"]),
        ("STANDIN_ARCH", "61", ["no kernel image", "sm_61", "sm_70 or later"]),
    ],
)
def test_unusable_driver_or_gpu(variable, value, words):
    gpu.standin()
    assert_unusable({variable: value}, *words)


@pytest.mark.gpu
def test_a_later_gpu_runs_the_ptx():
    gpu.standin()
    assert run_script("print(hl.cuda.is_available())", env={"STANDIN_ARCH": "200"}) == "True"


@pytest.mark.gpu
def test_no_such_device():
    with pytest.raises(hl.DeviceError, match=r"no cuda:99: this process sees \d+ GPU"):
        hl.uniform_hash(np.zeros(0), device="cuda:99")


@pytest.mark.gpu
def test_out_of_memory_leaves_the_gpu_usable():
    huge = gpu.InterfaceArray(np.zeros(1), lambda a: np.broadcast_to(a, 2**45))
    with pytest.raises(hl.DeviceError, match=r"out of memory on cuda:0.*smaller pieces"):
        hl.uniform_hash(huge)
    assert hl.uniform_hash(0.0, device="cuda") == hl.reference.uniform_hash(0.0)


@pytest.mark.gpu
def test_mixed_devices():
    x = hl.DeviceArray(np.zeros(3))
    with pytest.raises(ValueError, match="input is on cuda:0 but out is on cpu: move"):
        hl.uniform_hash(x, out=np.zeros(3))
    with pytest.raises(ValueError, match="input is on cpu but out is on cuda:0: move"):
        hl.uniform_hash(np.zeros(3), out=x)
    with pytest.raises(ValueError, match="input is on cuda:0 but device is 'cuda:1': move"):
        hl.uniform_hash(x, device="cuda:1")
    gpu.need_devices(2)
    with pytest.raises(ValueError, match="input is on cuda:0 but out is on cuda:1: move"):
        hl.uniform_hash(x, out=hl.DeviceArray(x, "cuda:1"))


@pytest.mark.gpu
@pytest.mark.parametrize(
    "start", ["x = hl.DeviceArray([1.0])", "x = ctypes.CDLL('libcuda.so.1').cuInit(0)"]
)
def test_forked_child_is_told_to_spawn(start):
    script = f"""
        import ctypes, os
        {start}
        if os.fork() == 0:
            del x
            try:
                hl.uniform_hash(np.zeros(3), device="cuda")
            except hl.DeviceError as error:
                print(error, flush=True)
            os._exit(0)
        print(os.wait()[1], hl.cuda.is_available())
    """
    message, parent = run_script(script).splitlines()
    assert "forked" in message and "'spawn'" in message and parent == "0 True"


@pytest.mark.gpu
@pytest.mark.parametrize("revived", [False, True])
def test_a_reset_by_another_library_is_named_and_nothing_stale_is_touched(revived):
    script = f"""
        import ctypes
        driver, x = ctypes.CDLL("libcuda.so.1"), np.zeros(5)
        hl.uniform_hash(x, device="cuda:0")  # Its pinned buffer is kept.
        array = hl.DeviceArray(x, "cuda:0")
        assert driver.cuDevicePrimaryCtxReset_v2(0) == 0
        if {revived}:
            assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0) == 0
        for call in (lambda: hl.uniform_hash(x, device="cuda:0"), array.numpy):
            try:
                call()
            except hl.DeviceError as error:
                print(error)
        del call, array
        print(driver.standin_calls(b"cuMemFree_v2") if hasattr(driver, "standin_calls") else 0)
    """
    staged, copied, frees = run_script(script).splitlines()
    assert "has reset cuda:0" in staged and "restart the process" in staged
    assert (copied, frees) == (staged, "0")


@pytest.mark.gpu
def test_exit_is_clean_with_arrays_alive():
    script = """if True:
        import hashlayer as hl
        cycle = [hl.uniform_hash(hl.DeviceArray([1.0]))]
        cycle += [cycle, cycle[0].__dlpack__(), cycle[0].__dlpack__(max_version=(1, 0))]
    """
    assert run_python("-X", "dev", "-c", script).stderr == ""


@pytest.mark.gpu
@pytest.mark.parametrize(
    "function",
    ["cuMemAlloc_v2", "cuMemcpyHtoDAsync_v2", "cuLaunchKernel", "cuMemcpyDtoHAsync_v2"],
)
def test_a_failing_call_is_named_and_leaks_nothing(function):
    driver, x = gpu.standin(), np.arange(5.0)
    routes = [lambda: hl.uniform_hash(hl.DeviceArray(x)).numpy()]
    if function != "cuMemAlloc_v2":
        routes.append(lambda: hl.uniform_hash(x, device="cuda"))
    for route in routes:
        route()
        gc.collect()
        before = driver.standin_resources()
        driver.standin_fail(function.encode(), 1, ctypes.c_long(0))
        with pytest.raises(hl.DeviceError, match=f"{function} gave CUDA_ERROR_INVALID_VALUE"):
            route()
        assert driver.standin_resources() == before
        assert_same_bits(route(), hl.reference.uniform_hash(x))


@pytest.mark.gpu
def test_first_use_can_fail_at_any_call_and_be_tried_again():
    gpu.standin()
    script = """
        import ctypes
        driver, x = ctypes.CDLL("libcuda.so.1"), np.arange(5.0)
        for function, after in [
            (b"cuDevicePrimaryCtxRetain", 0), (b"cuModuleLoadData", 0), (b"cuModuleGetFunction", 2),
            (b"cuMemAlloc_v2", 0), (b"cuMemHostAlloc", 0), (b"cuStreamCreate", 2),
        ]:
            driver.standin_fail(function, 2, ctypes.c_long(after))
            try:
                hl.uniform_hash(x, device="cuda")
            except hl.DeviceError as error:
                print(function.decode() in str(error), driver.standin_resources())
        print((hl.uniform_hash(x, device="cuda") == hl.reference.uniform_hash(x)).all())
    """
    assert run_script(script).splitlines() == ["True 0"] * 6 + ["True"]


@pytest.mark.gpu
def test_the_standin_catches_a_write_past_the_end():
    gpu.standin()
    script = """
        x = hl.DeviceArray(np.zeros(3))
        class Longer:
            __cuda_array_interface__ = x.__cuda_array_interface__ | {"shape": (4,)}
        try:
            hl.uniform_hash(Longer(), out=Longer())
        except hl.DeviceError as error:
            print(error)
    """
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in run_script(script)
