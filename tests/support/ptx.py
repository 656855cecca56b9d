"""PTX for tests: the extension's own, and small modules written by hand."""

import ctypes
import re
from pathlib import Path

import hashlayer as hl
from support import gpu


def shipped_ptx():
    (ptx,) = re.findall(rb"\.version \d[^\0]*", Path(hl._core.__file__).read_bytes())
    return ptx.decode()


def ptx_module(body):
    """A module of one kernel, whose 16 bytes of parameter are called `args`."""
    head = ".version 8.0\n.target sm_90\n.address_size 64\n"
    return f"{head}.visible .entry kernel(.param .align 16 .b8 args[16])\n{{\n{body}\nret;\n}}\n"


def run_ptx(module, parameter=bytes(16), blocks=1):
    """Runs the kernel to its end, with one thread in each block."""
    parameters = (ctypes.c_void_p * 1)(ctypes.cast(parameter, ctypes.c_void_p))
    with gpu.context():
        loaded = gpu.create("cuModuleLoadData", module.encode())
        kernel = gpu.create("cuModuleGetFunction", loaded, b"kernel")
        gpu.call("cuLaunchKernel", kernel, blocks, 1, 1, 1, 1, 1, 0, None, parameters, None)
        gpu.call("cuCtxSynchronize")
