import pytest

from support import run_script

pytestmark = pytest.mark.gpu
PRELUDE = """
    import ctypes
    driver = ctypes.CDLL("libcuda.so.1")

    def has_context(device):
        flags, active = ctypes.c_uint(), ctypes.c_int()
        driver.cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(active))
        return bool(active)
"""


def test_show_config_leaves_no_context_and_the_gpus_usable():
    script = """
    hl.show_config()
    print(any(map(has_context, range(hl.cuda.device_count()))))
    print(hl.uniform_hash(1.0, device="cuda") == hl.reference.uniform_hash(1.0))
    """
    *config, left, right = run_script(PRELUDE + script).splitlines()
    assert config[-1].endswith("GiB, usable")
    assert (left, right) == ("False", "True")


def test_show_config_keeps_the_contexts_that_are_in_use():
    script = """
    driver.cuInit(0)
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)
    hl.show_config()
    kept, x = has_context(0), hl.DeviceArray([1.0], "cuda:0")
    hl.show_config()
    print(kept, hl.uniform_hash(x).numpy()[0] == hl.reference.uniform_hash(1.0))
    """
    assert run_script(PRELUDE + script).endswith("True True")
