"""What each instruction that computes a value means, in C and the terms of prelude.h."""

import functools
import re
from typing import NamedTuple

from . import Unsupported

SIGNED, UNSIGNED, BITS = "s16|s32|s64", "u16|u32|u64", "b16|b32|b64"
INTEGER, REAL, HALF = f"{SIGNED}|{UNSIGNED}", "f32|f64", "f16|bf16"
ANY = f"{INTEGER}|{BITS}|{REAL}"
CONVERTED = f"s8|u8|{INTEGER}"  # only conversions, loads and stores know bytes
ORDERS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
UNSIGNED_ORDERS = {"lo": "<", "ls": "<=", "hi": ">", "hs": ">="}
ROUNDINGS = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}

# A rule has four parts:
#   - the opcode without its types;
#   - the types that may follow it. The first is T, and a conversion's second is S;
#   - the types of the result and the operands, where W is twice as wide as T, and U is T unsigned;
#   - the result in C, where N is the number of bits in T.
INTEGERS = [
    ("add", INTEGER, "T T T", "{0} + {1}"),
    ("sub", INTEGER, "T T T", "{0} - {1}"),
    ("mul.lo", INTEGER, "T T T", "{0} * {1}"),
    ("mul.hi", INTEGER, "T T T", "({W}){0} * {1} >> {N}"),
    ("mul.wide", "[us]16|[us]32", "W T T", "({W}){0} * {1}"),
    ("mad.lo", INTEGER, "T T T T", "{0} * {1} + {2}"),
    ("mad.hi", INTEGER, "T T T T", "(({W}){0} * {1} >> {N}) + {2}"),
    ("mad.wide", "[us]16|[us]32", "W T T W", "({W}){0} * {1} + {2}"),
    ("div", INTEGER, "T T T", "{0} / DIVISOR({1})"),
    ("rem", INTEGER, "T T T", "{0} % DIVISOR({1})"),
    ("neg", SIGNED, "T T", "-{0}"),
    ("abs", SIGNED, "T T", "{0} < 0 ? -{0} : {0}"),
    ("min", INTEGER, "T T T", "{0} < {1} ? {0} : {1}"),
    ("max", INTEGER, "T T T", "{0} > {1} ? {0} : {1}"),
    # `wide` is the thread's last sum with a carry, and `carry` is the flag.
    ("add.cc", INTEGER, "U U U", "(wide = (u128){0} + {1}, carry = wide >> {N}, wide)"),
    ("sub.cc", INTEGER, "U U U", "(wide = (u128){0} - {1}, carry = wide >> {N}, wide)"),
    ("addc.cc", INTEGER, "U U U", "(wide = (u128){0} + {1} + carry, carry = wide >> {N}, wide)"),
    ("subc.cc", INTEGER, "U U U", "(wide = (u128){0} - {1} - carry, carry = wide >> {N}, wide)"),
    ("addc", INTEGER, "U U U", "{0} + {1} + carry"),
    ("subc", INTEGER, "U U U", "{0} - {1} - carry"),
]

LOGIC = [
    ("mov", f"{ANY}|pred", "T T", "{0}"),
    ("cvta.to.global", "u64", "T T", "{0}"),
    ("cvta.global", "u64", "T T", "{0}"),
    ("selp", ANY, "T T T pred", "{2} ? {0} : {1}"),
    ("and", f"{BITS}|pred", "T T T", "{0} & {1}"),
    ("or", f"{BITS}|pred", "T T T", "{0} | {1}"),
    ("xor", f"{BITS}|pred", "T T T", "{0} ^ {1}"),
    ("not", BITS, "T T", "~{0}"),
    ("not", "pred", "T T", "!{0}"),
    ("lop3", "b32", "T T T T T", "LOP3({0}, {1}, {2}, {3})"),
    ("shl", BITS, "T T u32", "{1} < {N} ? {0} << {1} : 0"),
    ("shr", f"{BITS}|{UNSIGNED}", "T T u32", "{1} < {N} ? {0} >> {1} : 0"),
    ("shr", SIGNED, "T T u32", "{0} >> ({1} < {N} ? {1} : {N} - 1)"),
    ("shf.l.wrap", "b32", "T T T T", "{2} % 32 ? {1} << {2} % 32 | {0} >> -{2} % 32 : {1}"),
    ("shf.r.wrap", "b32", "T T T T", "{2} % 32 ? {0} >> {2} % 32 | {1} << -{2} % 32 : {0}"),
    ("shf.l.clamp", "b32", "T T T T", "join({0}, {1}) << ({2} < 32 ? {2} : 32) >> 32"),
    ("shf.r.clamp", "b32", "T T T T", "join({0}, {1}) >> ({2} < 32 ? {2} : 32)"),
    ("prmt", "b32", "T T T T", "prmt(join({0}, {1}), {2})"),
    ("bfe", "u32|u64", "T T u32 u32", "bfe({0}, {1}, {2}, 0)"),
    ("bfe", "s32|s64", "T T u32 u32", "bfe({0}, {1}, {2}, 1)"),
    ("bfi", "b32|b64", "T T T u32 u32", "bfi({0}, {1}, {2}, {3})"),
    ("brev", "b32|b64", "T T", "brev({0}, {N})"),
    ("popc", "b32|b64", "u32 T", "__builtin_popcountll({0})"),
    ("clz", "b32|b64", "u32 T", "{N} - bit_length({0})"),
    ("bfind", "[us]32|[us]64", "u32 T", "bit_length({0} < 0 ? ~{0} : {0}) - 1"),
    ("bfind.shiftamt", "u32|u64", "u32 T", "{0} ? {N} - bit_length({0}) : ~0u"),
]

# Arithmetic with no rounding modifier is left out on purpose, since ptxas may fuse it.
REALS = [
    ("add.rn", REAL, "T T T", "result_{T}({0} + {1})"),
    ("sub.rn", REAL, "T T T", "result_{T}({0} - {1})"),
    ("mul.rn", REAL, "T T T", "result_{T}({0} * {1})"),
    ("div.rn", REAL, "T T T", "result_{T}({0} / {1})"),
    ("rcp.rn", REAL, "T T", "result_{T}(1 / {0})"),
    ("sqrt.rn", REAL, "T T", "result_{T}(sqrt({0}))"),  # rounding twice is harmless to a root
    ("fma.rn", "f32", "T T T T", "result_f32(__builtin_fmaf({0}, {1}, {2}))"),
    ("fma.rn", "f64", "T T T T", "__builtin_fma({0}, {1}, {2})"),
    ("rcp.approx.ftz", "f32", "T T", "result_f32(rcp({0}, thread->rcp_ulps))"),
    ("neg", REAL, "T T", "result_{T}(-{0})"),
    ("abs", REAL, "T T", "result_{T}(fabs({0}))"),
    ("copysign", REAL, "T T T", "copysign({1}, {0})"),
    ("min", REAL, "T T T", "result_{T}(minimum({0}, {1}))"),
    ("max", REAL, "T T T", "result_{T}(maximum({0}, {1}))"),
]

COMPARISONS = [
    ("setp.nan", REAL, "pred T T", "isunordered({0}, {1})"),
    ("setp.num", REAL, "pred T T", "!isunordered({0}, {1})"),
]
for name, sign in ORDERS.items():
    COMPARISONS += [
        (f"setp.{name}", f"{INTEGER}|{BITS}", "pred T T", f"{{0}} {sign} {{1}}"),
        (f"setp.{name}", REAL, "pred T T", f"!isunordered({{0}}, {{1}}) && {{0}} {sign} {{1}}"),
        (f"setp.{name}u", REAL, "pred T T", f"isunordered({{0}}, {{1}}) || {{0}} {sign} {{1}}"),
    ]
for name, sign in UNSIGNED_ORDERS.items():
    COMPARISONS.append((f"setp.{name}", UNSIGNED, "pred T T", f"{{0}} {sign} {{1}}"))

# C's casts extend an integer by the source's sign and round to nearest, as PTX's do.
CONVERSIONS = [
    ("cvt", f"{CONVERTED} {CONVERTED}", "T S", "{0}"),
    ("cvt.rn", f"{REAL} {CONVERTED}", "T S", "{0}"),
    ("cvt.rn", "f32 f64", "T S", "result_f32({0})"),
    ("cvt", "f64 f32", "T S", "{0}"),
    ("cvt.rn", f"{HALF} {REAL}", "b16 S", "narrow({0}, FRACTION_{T})"),
    ("cvt", f"{REAL} {HALF}", "T b16", "result_{T}(widen({0}, FRACTION_{S}))"),
]
for name, function in ROUNDINGS.items():
    saturated = f"saturate({function}({{0}}), {{N}}, ({{T}})-1 < 0, sizeof({{S}}) == 8)"
    CONVERSIONS += [
        (f"cvt.{name}", f"{CONVERTED} {REAL}", "T S", saturated),
        (f"cvt.{name}", "f32 f32", "T S", f"result_f32({function}({{0}}))"),
        (f"cvt.{name}", "f64 f64", "T S", f"{function}({{0}})"),
    ]

RULES = INTEGERS + LOGIC + REALS + COMPARISONS + CONVERSIONS


class Meaning(NamedTuple):
    result: str  # its type
    operands: list[str]  # their types
    value: str  # in C, with {0} for the first operand


def width(kind):
    return 1 if kind == "pred" else int(kind.lstrip("bfsu"))


@functools.cache
def meaning(opcode):
    for name, allowed, signature, value in RULES:
        pattern = re.escape(name) + "".join(rf"\.({kinds})" for kinds in allowed.split())
        if match := re.fullmatch(pattern, opcode):
            kind, bits = match[1], width(match[1])
            types = {"T": kind, "S": match.groups()[-1], "U": f"u{bits}"}
            types["W"] = f"{kind[0]}{2 * bits}"
            result, *operands = (types.get(letter, letter) for letter in signature.split())
            return Meaning(
                result, operands, value.format("{0}", "{1}", "{2}", "{3}", N=bits, **types)
            )
    raise Unsupported("this instruction is not in tests/standin/ptx/instructions.py")
