"""Reads a PTX module, and writes one C file's text for each of its kernels."""

import re

from . import Unsupported
from .instructions import meaning, width

HEADER = re.compile(r"\.version \S+|\.target \w+|\.address_size 64")
VARIABLE = re.compile(
    r"(?:\.visible )?\.(?:const|global) \.align (?P<align>\d+) \.(?P<kind>[busf]\d+) "
    r"(?P<name>[\w$]+)(?:\[(?P<count>\d+)\])?(?: = \{?(?P<values>[^;}]*)\}?)?;"
)
ENTRY = re.compile(
    r"\.visible \.entry (?P<name>\w+)\(\s*"
    r"\.param \.align \d+ \.b8 (?P<parameter>\w+)\[(?P<size>\d+)\]\s*\)\s*"
    r"(?:\.maxntid (?P<threads>\d+)(?:, 1, 1)?\s*)?(?:\.(?:minnctapersm|maxnreg) \d+\s*)*"
    r"\{(?P<body>.*?)\n\}\s*(?=\.visible|\.const|\.global|\Z)",
    re.DOTALL,
)
STATEMENT = re.compile(r"[{}]|[$\w]+:|[^;{}\s][^;]*;|\S")
DECLARATION = re.compile(r"\.reg ?\.(?P<kind>pred|[busf]\d+) (?P<names>.+)")
INSTRUCTION = re.compile(r"(?:@(?P<no>!?)(?P<guard>\S+) )?(?P<opcode>[a-z][\w.:]*) ?(?P<rest>.*)")
ACCESS = re.compile(
    r"(?P<verb>ld|st)(?:\.(?P<space>global|param|const))?"
    r"(?:\.(?:nc|ca|cg|cs|lu|wb|wt|L1::\w+|L2::\d+B))*"  # hints to the caches
    r"(?:\.v(?P<count>[24]))?\.(?P<kind>[bus](?:8|16|32|64)|f32|f64)"
)
ADDRESS = re.compile(r"\[(?P<base>[^+]+)(?:\+(?P<offset>-?\d+))?\]")
SPECIAL_REGISTERS = {f"%{name}.x": f"thread->{name}" for name in ("tid", "ntid", "ctaid", "nctaid")}

# For each kind of access, the last two arguments of checked() in prelude.h.
REACH = {
    ("ld", "param"): "thread->parameter, 0",
    ("ld", "const"): "CONSTANTS, 0",
    ("ld", "global"): "CONSTANTS, 1",
    ("ld", None): "CONSTANTS, 1",
    ("st", "global"): "(ptx_range){0}, 1",
    ("st", None): "(ptx_range){0}, 1",
}

SOURCE = """\
#include "prelude.h"

static const _Alignas(256) u8 constants[] = {{{constants}}};
#define CONSTANTS (ptx_range){{(u64)constants, sizeof constants}}

static void run(const ptx_thread *thread)
{{
const u64 parameter = thread->parameter.begin;
u128 wide;
pred carry = 1;
{body}
}}

const ptx_kernel ptx_kernel_{name} = {{{size}, {threads}, run}};
"""


def identifier(name):
    return "r_" + name.replace("%", "p_").replace("$", "_")


def literal(text, kind):
    """The bits of a number as PTX writes it."""
    if re.fullmatch(r"0[fd][0-9A-F]+", text) and 4 * (len(text) - 2) == width(kind):
        return int(text[2:], 16)
    if re.fullmatch(r"-?(0|[1-9]\d*|0[xX][0-9a-fA-F]+)U?", text) and kind[0] != "f":
        return int(text.rstrip("U"), 0) % 2**64
    raise Unsupported(f"{text} is no operand of type {kind}")


def members(operand):
    """The registers of a vector such as {%r1, %r2}."""
    return re.findall(r"[^{},\s]+", operand)


class Kernel:
    """Translates one entry. Every register becomes an unsigned integer that holds its bits."""

    def __init__(self, entry, addresses):
        self.parameter, self.parameter_size = entry["parameter"], int(entry["size"])
        self.named = SPECIAL_REGISTERS | addresses | {self.parameter: "parameter"}
        self.widths = {}  # of the registers

    def read(self, operand, kind):
        if self.widths.get(operand, 0) >= width(kind):
            bits = identifier(operand)
        else:
            bits = self.named.get(operand) or f"{literal(operand, kind)}ull"
        return f"PUN(b{width(kind)}, {kind}, {bits})" if kind[0] == "f" else f"(({kind}){bits})"

    def write(self, operand, kind, value):
        """A register that is wider than `kind` is filled with the value's sign, if it has one."""
        if operand == "_":
            return ""
        if self.widths.get(operand, 0) < width(kind):
            raise Unsupported(f"{operand} cannot hold a result of type {kind}")
        bits = f"PUN({kind}, b{width(kind)}, {value})" if kind[0] == "f" else f"({kind})({value})"
        return f"{identifier(operand)} = {bits};"

    def declare(self, kind, declared):
        names = []
        for name, count in re.findall(r"([%\w$]+)(?:<(\d+)>)?", declared):
            names += [f"{name}{i}" for i in range(int(count))] if count else [name]
        self.widths |= dict.fromkeys(names, width(kind))
        storage = "pred" if kind == "pred" else f"b{width(kind)}"
        return f"{storage} {', '.join(f'{identifier(name)} = GARBAGE' for name in names)};"

    def access(self, opcode, operands):
        """A load or a store, of one value or a vector."""
        loads, kind, count = opcode["verb"] == "ld", opcode["kind"], int(opcode["count"] or 1)
        values, address = operands if loads else reversed(operands)
        place, reach = ADDRESS.fullmatch(address), REACH.get(opcode.group("verb", "space"))
        if not place or not reach or len(members(values)) != count:
            raise Unsupported("these operands are not supported")
        offset, size = int(place["offset"] or 0), count * width(kind) // 8
        at = f"{self.read(place['base'], 'u64')} + {offset}"
        # A check that is known to pass is left out, to save time.
        within_parameter = range(0, self.parameter_size - size + 1, size)
        if not (loads and place["base"] == self.parameter and offset in within_parameter):
            at = f"checked(thread, {at}, {size}, {reach})"
        moves = (
            self.write(value, kind, f"at[{i}]") if loads else f"at[{i}] = {self.read(value, kind)};"
            for i, value in enumerate(members(values))
        )
        return f"{{ {kind} *at = ({kind} *)({at}); {' '.join(moves)} }}"

    def repack(self, kind, result, source):
        """A mov that joins registers into one, or splits one. The lowest part comes first."""
        parts = members(source if source[0] == "{" else result)
        bits = width(kind) // len(parts)
        if source[0] == "{":
            terms = (f"(u64){self.read(p, f'b{bits}')} << {i * bits}" for i, p in enumerate(parts))
            return self.write(result, kind, " | ".join(terms))
        whole = self.read(source, kind)
        return " ".join(
            self.write(part, f"b{bits}", f"{whole} >> {i * bits}") for i, part in enumerate(parts)
        )

    def instruction(self, opcode, operands):
        if opcode in ("ret", "exit"):
            return "return;"
        if opcode in ("bra", "bra.uni"):
            return f"goto {identifier(operands[0])};"
        if access := ACCESS.fullmatch(opcode):
            return self.access(access, operands)
        if opcode in ("mov.b32", "mov.b64") and "{" in "".join(operands):
            return self.repack(opcode.removeprefix("mov."), *operands)
        result, kinds, value = meaning(opcode)
        if len(operands) != 1 + len(kinds):
            raise Unsupported(f"it should have {1 + len(kinds)} operands")
        return self.write(operands[0], result, value.format(*map(self.read, operands[1:], kinds)))

    def statement(self, text):
        if text in ("{", "}"):
            return text
        if text.endswith(":"):
            return f"{identifier(text)};"
        if text == '.pragma "nounroll"':
            return ""
        if match := DECLARATION.fullmatch(text):
            return self.declare(match["kind"], match["names"])
        if not (match := INSTRUCTION.fullmatch(text)):
            raise Unsupported("this directive is not supported")
        code = self.instruction(match["opcode"], re.findall(r"\{.*?\}|[^,\s]+", match["rest"]))
        if match["guard"]:
            return f"if ({match['no']}{self.read(match['guard'], 'pred')}) {{ {code} }}"
        return code

    def body(self, ptx):
        lines = []
        for statement in STATEMENT.findall(ptx):
            text = " ".join(statement.rstrip(";").split())
            try:
                lines.append(self.statement(text))
            except Unsupported as error:
                raise Unsupported(f"{text}: {error}") from None
        return "\n".join(lines)


def lay_out(variables):
    """The bytes of a module's variables, which kernels may only read, and each one's address."""
    data, addresses = bytearray(), {}
    for variable in variables:
        kind, size = variable["kind"], width(variable["kind"]) // 8
        data += bytes(-len(data) % int(variable["align"]))
        addresses[variable["name"]] = f"(u64)(constants + {len(data)})"
        values = members(variable["values"] or "")
        given = b"".join(literal(value, kind).to_bytes(8, "little")[:size] for value in values)
        data += given.ljust(size * int(variable["count"] or 1), b"\0")
    return data, addresses


def translate(ptx):
    """Maps the name of each kernel to its C."""
    ptx = re.sub(r"//.*", "", ptx)
    outside = ENTRY.sub("", ptx)
    if rest := HEADER.sub("", VARIABLE.sub("", outside)).strip():
        raise Unsupported(f"{rest[:200]}: this is neither a constant nor a kernel of one struct")
    data, addresses = lay_out(VARIABLE.finditer(outside))
    return {
        entry["name"]: SOURCE.format(
            name=entry["name"],
            size=entry["size"],
            threads=entry["threads"] or 1024,
            constants=", ".join(map(str, data)),
            body=Kernel(entry, addresses).body(entry["body"]),
        )
        for entry in ENTRY.finditer(ptx)
    }
