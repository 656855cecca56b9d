"""The stand-in gives each PTX instruction the meaning that the ISA gives it.

The expected values are worked out here bit by bit, or by NumPy, and share nothing with its C.
"""

import ctypes
import itertools
import math
import operator
import random

import numpy as np
import pytest

from support import gpu
from support.ptx import ptx_module, run_ptx

pytestmark = pytest.mark.gpu


def bit(x, i):
    return x >> i & 1


def gather(width, source):
    return sum(source(i) << i for i in range(width))


def wrap(x, kind):
    """The value that the low bits of `x` have as `kind`."""
    width = int(kind[1:])
    x %= 2**width
    if kind[0] == "f":
        return np.array(x, f"u{width // 8}").view(f"f{width // 8}")[()]
    return x - 2**width * bit(x, width - 1) if kind[0] == "s" else x


def bfe(width, signed):
    def extract(a, at, length):
        at, length = at % 256, length % 256
        sign = bit(a, min(at + length, width) - 1) if signed and length else 0
        return gather(width, lambda i: bit(a, at + i) if i < length and at + i < width else sign)

    return extract


def bfi(field, base, at, length):
    at, length = at % 256, length % 256
    return gather(64, lambda i: bit(field, i - at) if at <= i < at + length else bit(base, i))


def prmt(a, b, selectors):
    def source(i):
        selector = selectors >> i // 8 * 4
        return bit(b << 32 | a, 8 * (selector & 7) + (7 if selector & 8 else i % 8))

    return gather(32, source)


def quotient(a, b):
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


def to_bfloat16(x):
    bits = int(x.view("u4"))
    return 0x7FFF if math.isnan(x) else bits + 0x7FFF + bit(bits, 16) >> 16


def to_integer(rounding, least, most, for_nan):
    return lambda x: for_nan if math.isnan(x) else rounding(min(max(float(x), least), most))


def extreme(pick):
    def choose(a, b):
        numbers = [x for x in (a, b) if not math.isnan(x)] or [a]
        return pick(numbers, key=lambda x: (x, math.copysign(1, x)))

    return choose


def integer_cases(kind, signed, width):
    wide, three = f"{kind[0]}{2 * width}", f"{kind} {kind} {kind}"
    yield f"add.{kind}", three, operator.add
    yield f"sub.{kind}", three, operator.sub
    yield f"min.{kind}", three, min
    yield f"max.{kind}", three, max
    yield f"mul.lo.{kind}", three, operator.mul
    yield f"mul.hi.{kind}", three, lambda a, b: a * b >> width
    yield f"mad.lo.{kind}", f"{three} {kind}", lambda a, b, c: a * b + c
    yield f"mad.hi.{kind}", f"{three} {kind}", lambda a, b, c: (a * b >> width) + c
    yield f"div.{kind}", f"{kind} {kind} divisor", quotient
    yield f"rem.{kind}", f"{kind} {kind} divisor", lambda a, b: a - b * quotient(a, b)
    yield f"shr.{kind}", f"{kind} {kind} u32", operator.rshift
    yield f"setp.lt.{kind}", f"pred {kind} {kind}", operator.lt
    yield f"setp.ge.{kind}", f"pred {kind} {kind}", operator.ge
    yield f"cvt.s64.{kind}", f"s64 {kind}", int
    yield f"cvt.rn.f32.{kind}", f"f32 {kind}", lambda a: np.array(a, "i8" if signed else "u8")
    if signed:
        yield f"abs.{kind}", f"{kind} {kind}", abs
        yield f"neg.{kind}", f"{kind} {kind}", operator.neg
    if width < 64:
        yield f"mul.wide.{kind}", f"{wide} {kind} {kind}", operator.mul
        yield f"mad.wide.{kind}", f"{wide} {kind} {kind} {wide}", lambda a, b, c: a * b + c
    if width > 16:
        yield f"bfe.{kind}", f"{kind} {kind} u32 u32", bfe(width, signed)
        yield f"bfind.{kind}", f"u32 {kind}", lambda a: max(a, ~a).bit_length() - 1


def bit_cases(width):
    kind = f"b{width}"
    yield f"shl.{kind}", f"{kind} {kind} u32", lambda a, n: a << min(n, width)
    yield f"bfi.{kind}", f"{kind} {kind} {kind} u32 u32", bfi
    yield f"brev.{kind}", f"{kind} {kind}", lambda a: int(f"{a:0{width}b}"[::-1], 2)
    yield f"popc.{kind}", f"u32 {kind}", int.bit_count
    yield f"clz.{kind}", f"u32 {kind}", lambda a: width - a.bit_length()
    yield f"bfind.shiftamt.u{width}", f"u32 {kind}", lambda a: f"{a:0{width}b}".find("1")


def real_cases(kind):
    two, three = f"{kind} {kind}", f"{kind} {kind} {kind}"
    for name, function in [("add", np.add), ("sub", np.subtract), ("mul", np.multiply)]:
        yield f"{name}.rn.{kind}", three, function
    yield f"div.rn.{kind}", three, np.divide
    yield f"sqrt.rn.{kind}", two, np.sqrt
    yield f"min.{kind}", three, extreme(min)
    yield f"max.{kind}", three, extreme(max)
    yield f"copysign.{kind}", three, lambda a, b: np.copysign(b, a)
    yield f"setp.ne.{kind}", f"pred {two}", lambda a, b: a < b or a > b
    yield f"setp.gtu.{kind}", f"pred {two}", lambda a, b: not a <= b
    yield f"setp.nan.{kind}", f"pred {two}", lambda a, b: math.isnan(a) or math.isnan(b)
    yield f"cvt.rmi.{kind}.{kind}", two, np.floor
    yield f"cvt.rn.f16.{kind}", f"f16 {kind}", np.float16
    yield f"cvt.{kind}.f16", f"{kind} f16", float
    yield f"cvt.rzi.u64.{kind}", f"u64 {kind}", to_integer(int, 0, 2**64 - 1, 2**63)
    for_nan = 0 if kind == "f32" else 2**31
    yield f"cvt.rni.s32.{kind}", f"s32 {kind}", to_integer(round, -(2**31), 2**31 - 1, for_nan)


# Each is an instruction with any literal operand, the types of its registers, and its meaning.
FOUR = "b32 b32 b32 b32"
CASES = [
    *(case for s in "us" for n in (16, 32, 64) for case in integer_cases(f"{s}{n}", s == "s", n)),
    *bit_cases(32),
    *bit_cases(64),
    *real_cases("f32"),
    *real_cases("f64"),
    ("prmt.b32", FOUR, prmt),
    ("lop3.b32 0xCA", FOUR, lambda a, b, c: a & b | ~a & c),
    ("lop3.b32 0x39", FOUR, lambda a, b, c: b ^ (a | ~c)),
    ("shf.l.wrap.b32", FOUR, lambda a, b, n: (b << 32 | a) << n % 32 >> 32),
    ("shf.r.wrap.b32", FOUR, lambda a, b, n: (b << 32 | a) >> n % 32),
    ("shf.l.clamp.b32", FOUR, lambda a, b, n: (b << 32 | a) << min(n, 32) >> 32),
    ("shf.r.clamp.b32", FOUR, lambda a, b, n: (b << 32 | a) >> min(n, 32)),
    ("selp.b16", "b16 b16 b16 pred", lambda a, b, p: a if p else b),
    ("cvt.s32.s8", "s32 b32", lambda a: wrap(a, "s8")),
    ("cvt.rn.f32.f64", "f32 f64", np.float32),
    ("cvt.rn.bf16.f32", "b16 f32", to_bfloat16),
    ("cvt.f32.bf16", "f32 b16", lambda a: wrap(a << 16, "f32")),
    # These follow one another, so each takes the carry of the one before.
    ("add.cc.u64", "u64 u64 u64", operator.add),
    ("addc.u64", "u64 u64 u64", lambda a, b: a + b + (a + b >> 64)),
    ("sub.cc.u32", "u32 u32 u32", operator.sub),
    ("subc.u32", "u32 u32 u32", lambda a, b: a - b - (a < b)),
]


def make_inputs():
    """Rows of four 64-bit operands: edges of every type against each other, then random bits."""
    edges = [0, 1, 7, 31, 32, 33, 64, 257, 0x7C00, 2**15, 2**31, 2**63 - 1, 2**63, 2**64 - 1]
    reals = [1.5, -2.5, math.inf, 65519.99, 65520, 1 + 2**-11, 1 + 2**-8, 2**-25, 3 * 2**-25]
    edges += np.float32(reals).view("u4").tolist() + np.float64(reals).view("u8").tolist()
    draw = random.Random(0)
    rows = [(a, b, *draw.choices(edges[:8], k=2)) for a, b in itertools.product(edges, repeat=2)]
    return rows + [[draw.getrandbits(draw.choice([6, 64, 64])) for _ in "abcd"] for _ in range(256)]


INPUTS = make_inputs()


def divisor(x):
    """Never 0 or -1 at any width, and of either sign."""
    return x & ~1 | 2


def register(kind, index):
    return f"%pred_{index}" if kind == "pred" else f"%b{kind[1:]}_{index}"


def operand_kinds(signature):
    result, *kinds = signature.split()
    return result, [result if kind == "divisor" else kind for kind in kinds]


def module_of_all_cases():
    """Block i puts input row i in registers 0 to 3 of every width, and writes a row of results."""
    lines = [f".reg .{kind} %{kind}_<9>;" for kind in ("pred", "b16", "b32", "b64")]
    lines += ["ld.param.v2.u64 {%b64_6, %b64_7}, [args];", "mov.u32 %b32_6, %ctaid.x;"]
    lines += ["mad.wide.u32 %b64_6, %b32_6, 32, %b64_6;"]
    lines += [f"mad.wide.u32 %b64_7, %b32_6, {8 * len(CASES)}, %b64_7;"]
    lines += ["ld.global.nc.v2.u64 {%b64_0, %b64_1}, [%b64_6];"]
    lines += ["ld.global.v2.u64 {%b64_2, %b64_3}, [%b64_6+16];"]
    lines += ["and.b64 %b64_4, %b64_1, -2;", "or.b64 %b64_4, %b64_4, 2;"]  # the divisor
    for i in range(5):
        lines += [f"mov.b64 {{%b32_{i}, %b32_8}}, %b64_{i};", f"cvt.u16.u32 %b16_{i}, %b32_{i};"]
        lines += [f"setp.ne.b64 %pred_{i}, %b64_{i}, 0;"]
    for column, (instruction, signature, _) in enumerate(CASES):
        (opcode, *literals), (result, kinds) = instruction.split(), operand_kinds(signature)
        indices = [0, 4] if "divisor" in signature else range(4)
        operands = [register(result, 5), *map(register, kinds, indices), *literals]
        lines += [f"{opcode} {', '.join(operands)};"]
        if result == "pred":
            lines += ["mov.b16 %b16_5, 1;", "@!%pred_5 mov.b16 %b16_5, 0;"]
            result = "b16"
        lines += [f"st.global.b{result[1:]} [%b64_7+{8 * column}], {register(result, 5)};"]
    return ptx_module("\n".join(lines))


@pytest.fixture(scope="module")
def results():
    gpu.standin()
    inputs = gpu.Buffer(np.array(INPUTS, "u8"))
    outputs = gpu.Buffer(np.zeros((len(INPUTS), len(CASES)), "u8"))
    addresses = (ctypes.c_void_p * 2)(inputs.address, outputs.address)
    run_ptx(module_of_all_cases(), addresses, blocks=len(INPUTS))
    return outputs.read()


def canonical(value, kind):
    """The value as it is compared: the bits of an integer, and a float with its sign."""
    if kind[0] == "f":
        return float(np.array(value).astype(f"f{int(kind[1:]) // 8}")).hex()
    return int(value) % 2 ** int(kind[1:])


@pytest.mark.parametrize("column", range(len(CASES)), ids=[case[0] for case in CASES])
def test_instruction(results, column):
    _, signature, function = CASES[column]
    result, kinds = operand_kinds(signature)
    result = result.replace("pred", "b16")
    for row, bits in zip(INPUTS, results[:, column].tolist(), strict=True):
        values = [row[0], divisor(row[1])] if "divisor" in signature else row
        operands = [x if k == "pred" else wrap(x, k) for x, k in zip(values, kinds, strict=False)]
        with np.errstate(all="ignore"):
            expected = canonical(function(*operands), result)
        assert canonical(wrap(bits, result), result) == expected, operands
