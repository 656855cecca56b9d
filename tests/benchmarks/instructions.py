"""What each kernel executes, and the bound that this puts on its speed. It needs no GPU.

python instructions.py [--sm 80 | --sm 90] [NVCC FLAG ...]

One thread is followed through the machine code, from its start to its exit, with as many items as
it has in a large launch. The bound is the time that the busiest of an SM's pipes needs for those
instructions. It leaves out memory and latency, so a GPU can only be slower.
"""

import argparse
import collections
import dataclasses
import importlib.metadata
import math
import re
import runpy
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

from sass import Thread

ROOT = Path(__file__).resolve().parents[2]
NVCC = runpy.run_path(str(ROOT / "cuda/nvcc.py"))
VARIANTS = {"plain": "-DHL_MULTIPLY_ADD=0", "multiply-add": "-DHL_MULTIPLY_ADD=1"}

# Every instruction is issued. These also occupy a pipe; the rest are uniform, control or memory.
OPCODES = {
    "ALU": "IADD3|ISETP|LEA|P?LOP3|MOV|PRMT|F?SEL|SHF|V?I(ADD)?MNMX|FMNMX|FSETP|I2FP|R2P|(P|CS)2R",
    "IMAD": "IMAD|VIADD",
    "FMA": "IMAD|VIADD|FADD|FMUL|FFMA|HFMA2",
    "FP64": "DADD|DMUL|DFMA|DSETP",
    "XU": "MUFU|I2F|F2I|F2F",
}
# Threads for each clock of an SM. Half of sm_90's multiply-add pipe takes no integers.
RATES = {
    80: {"all": 128, "ALU": 64, "IMAD": 64, "FMA": 64, "FP64": 32, "XU": 16},
    90: {"all": 128, "ALU": 64, "IMAD": 64, "FMA": 128, "FP64": 64, "XU": 16},
}

BLOCK, EACH = 256, 16  # threads, and the items that each takes where the launcher gives it several
IN, OUT = 1 << 40, 2 << 40  # addresses
ID_FUNCTIONS = {"md5": 0, "md5_number": 3, "uniform": 4, "sample": 5, "split": 6, "bucket": 7}
REALS = ["float16", "bfloat16", "float32", "float64"]


@dataclasses.dataclass
class Case:
    kernel: str
    parameter: bytes  # as in csrc/ops/*/arguments.h
    result_size: int
    loaded: int = 0

    def follow(self, listing):
        return Thread(listing, self.kernel, self.parameter, 1, self.loaded)


def strided(address, *dims):
    """An hl_strided, from (length, stride) pairs."""
    return struct.pack("QQ", address, len(dims)) + b"".join(
        struct.pack("qq", *dim) for dim in dims
    ).ljust(16 * 16, b"\0")


def dense(size):
    parameter = struct.pack("QQq", IN, OUT, BLOCK * 16 // size)
    return Case(f"hl_uniform_dense_float{8 * size}", parameter, size)


def view(kernel, size, ndim, each=EACH):
    """Every second entry of a vector, or a matrix's first columns, goes to a dense array."""
    count = BLOCK * each
    dims = [(count, 2 * size)] if ndim == 1 else [(count // 64, 100 * size), (64, size)]
    pair = strided(IN, *dims) + strided(OUT, (count, size)) + struct.pack("qq", count, size)
    return Case(kernel, pair, size)


def ids(function, value, prefix):
    """An int64 ID after a prefix of under 64 bytes. There are three parts, or 1,000 buckets."""
    count, bound = BLOCK * EACH, 2 if function == "split" else 1000
    state = bytes.fromhex("0123456789abcdeffedcba9876543210")
    parameter = strided(IN, (count, 8)) + struct.pack("Qq3i4x", OUT, count, 8, 1, 0)
    parameter += struct.pack("16s64sQ", state, prefix, len(prefix))
    parameter += struct.pack("3iqd2048x", ID_FUNCTIONS[function], 0, 0, bound, 1 / bound)
    return Case("hl_ids_integers", parameter, {"md5": 16, "sample": 1}.get(function, 8), value)


def table(size, distribution, layout):
    """A block whose rows have a digest for each thread."""
    full = BLOCK * 16 // size
    count, step = {"packed": (full, 1), "dense": (full - 1, 1), "strided": (BLOCK, 4)}[layout]
    if distribution == "truncated":  # whose one kernel takes consecutive columns too
        count, step = full, 1
    parameter = struct.pack("16x3d4Q", 0, 1, 9, 0, 1, 0, step)
    parameter += struct.pack("3q2i", EACH, count, BLOCK, 0, 0)
    parameter += strided(0) + strided(OUT, (EACH * count, size))
    parameter += struct.pack("2Q2d", 0, 2**23, -9, 0)
    return Case(f"hl_table_{layout}_{distribution}{8 * size}", parameter, size)


def permutation(n=2**32):
    """The first positions of a permutation whose grid has no item to spare."""
    parameter = struct.pack("16xQ2I8x", n, math.isqrt(n), math.isqrt(n))
    parameter += struct.pack("2Q2iq2Q", 0, 1, 0, 0, BLOCK * EACH, OUT, 0) + strided(0)
    return Case("hl_permute", parameter, 8)


def dropout(dtype, packed):
    """Rows that have a digest for each thread."""
    size, columns = int(dtype[-2:]) // 8, 8 * BLOCK - (not packed)
    parameter = struct.pack("16xIid3q", 6554, REALS.index(dtype), 1 / 0.9, 0, columns, BLOCK)
    parameter += struct.pack("q2Q", EACH, IN, OUT) + strided(IN, (EACH * columns, size))
    return Case(f"hl_dropout_{dtype if packed else 'any'}", parameter, size)


def position_rows():
    """A step, and two leading axes that count from 0."""
    fields = (0, -1, BLOCK, 1, 0, -1, BLOCK // 2, 2, 0, -1, 1, BLOCK // 2)
    parameter = struct.pack("12q416x3q", *fields, 3, BLOCK, 0)
    return Case("hl_position_rows", parameter + strided(0) + struct.pack("qQ", 0, OUT), 8)


def cases():
    for size in 4, 8:
        dtype = f"float{8 * size}"
        yield f"{dtype} values", dense(size)
        yield f"{dtype} values, strided", view(f"hl_uniform_strided_{dtype}", size, 1)
        yield f"{dtype} values, strided in 2-D", view(f"hl_uniform_strided_{dtype}", size, 2)
    yield "copy, strided in 2-D", view("hl_copy_strided", 4, 2, each=1)
    for function in ID_FUNCTIONS:
        yield f"{function}, ID below 2^32", ids(function, 123_456_789, b"exp-42:")
    yield "bucket, ID of 19 digits", ids("bucket", 2**62, b"exp-42:")
    yield "bucket, prefix of 31 bytes", ids("bucket", 123_456_789, bytes(31))
    yield "bucket, prefix of 32 bytes", ids("bucket", 123_456_789, bytes(32))
    yield "bucket, two blocks", ids("bucket", 123_456_789, bytes(50))
    for size in 4, 8:
        for distribution in "uniform", "normal":
            name = f"float{8 * size} {distribution} table"
            yield name, table(size, distribution, "packed")
            yield f"{name}, odd width", table(size, distribution, "dense")
            yield f"{name}, every 4th column", table(size, distribution, "strided")
        yield f"float{8 * size} truncated normal", table(size, "truncated", "strided")
    yield "a permutation's value", permutation()
    for dtype in REALS:
        yield f"{dtype} dropout", dropout(dtype, packed=True)
        yield f"{dtype} dropout, odd width", dropout(dtype, packed=False)
    yield "a position's row", position_rows()


def compile_cubin(source, architecture, *flags):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "kernels.cubin")
        NVCC["compile_kernels"](source, output, "--cubin", f"-arch=sm_{architecture}", *flags)
        return output.read_bytes()


def disassemble(cubin):
    tool = shutil.which("nvdisasm") or importlib.metadata.distribution(
        "nvidia-cuda-nvdisasm"
    ).locate_file("nvidia/cu13/bin/nvdisasm")
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(cubin)
        return subprocess.check_output([tool, file.name], text=True)


def measure(listing, case):
    """The turns that each pipe takes for one result. A product's high word takes a second turn."""
    thread, turns = case.follow(listing), collections.Counter()
    for opcode, count in thread.executed.items():
        turns["all"] += count
        for pipe, pattern in OPCODES.items():
            if re.fullmatch(pattern, opcode.split(".")[0]):
                turns[pipe] += count * (2 if opcode.startswith(("IMAD.WIDE", "IMAD.HI")) else 1)
    results = len(thread.stored) / case.result_size
    return {pipe: turns[pipe] / results for pipe in ("all", *OPCODES)}


def bound(turns, architecture):
    """Clocks for each result on one SM, and the pipe that needs them."""
    return max((turns[pipe] / rate, pipe) for pipe, rate in RATES[architecture].items())


def report(architecture, flags):
    listing = disassemble(compile_cubin(ROOT / "cuda/kernels.cu", architecture, *flags))
    title = f"sm_{architecture}, for each result"
    print(f"\n{title:<44}" + "".join(f"{pipe:>6}" for pipe in RATES[architecture]), " clocks")
    for name, case in cases():
        turns = measure(listing, case)
        clocks, pipe = bound(turns, architecture)
        counts = "".join(f"{n:6.0f}" for n in turns.values())
        print(f"{name:<44}{counts}{clocks:8.2f} ({pipe})")
    print("Instructions that use local memory:", len(re.findall(r"\b(LDL|STL)\b", listing)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sm", type=int, choices=RATES, help="one architecture, instead of all")
    options, flags = parser.parse_known_args()
    for architecture in [options.sm] if options.sm else RATES:
        report(architecture, flags)
