"""Follows one thread through a kernel's machine code for sm_80 or sm_90, with no GPU.

Only integer instructions are computed, since they decide every branch. Any other result is unknown,
and a branch that depends on one is an error, unless it passes over a call: those are the guards of
float64 division, whose slow path no entry of a table takes.
"""

import collections
import operator
import re
import struct

import numpy as np

WORD = 2**32 - 1
PREDICATE = re.compile(r"!?U?P[T\d]")
PARAMETER_AT = {80: 0x160, 90: 0x210}  # in constant bank 0
GRID_AT = 0xC


def signed(x, bits=32):
    return x - (x >> bits - 1 << bits)


def as_float(bits):
    return np.uint32(bits).view(np.float32)


def as_bits(x):
    return int(np.float32(x).view(np.uint32))


def logic(table, a, b, c):
    terms = (
        (a if i & 4 else ~a) & (b if i & 2 else ~b) & (c if i & 1 else ~c)
        for i in range(8)
        if table >> i & 1
    )
    return sum(term & WORD for term in terms)


def section(listing, name):
    found = re.search(rf"^{re.escape(name)}:\n(.*?)(?=^//---|\Z)", listing, re.M | re.S)
    return found[1] if found else ""


class Thread:
    """Runs thread `index` of a grid of one block. Every load from global memory gives `loaded`.

    `executed` then counts each opcode, and `stored` maps addresses to bytes, or to None if unknown.
    """

    def __init__(self, listing, kernel, parameter, index, loaded=0):
        text = section(listing, f".text.{kernel}")
        self.code = {int(a, 16): line for a, line in re.findall(r"/\*(\w+)\*/\s+(.*?)\s*;", text)}
        labels = re.findall(r"^(\S+):(?=.*?/\*(\w+)\*/)", text, re.M | re.S)
        self.labels = {name: int(address, 16) for name, address in labels}
        start = bytearray(PARAMETER_AT[int(re.search(r"sm_?(\d+)", listing, re.I)[1])])
        start[GRID_AT] = 1
        self.banks = {0: start + parameter}
        for bank, name in {2: f".nv.constant2.{kernel}", 3: ".nv.constant3"}.items():
            cells = re.findall(r"0x(\w\w)\b", section(listing, name))
            self.banks[bank] = bytes.fromhex("".join(cells))
        self.registers = {"SR_TID.X": index, "SR_CTAID.X": 0}
        self.loaded, self.stored, self.executed = loaded, {}, collections.Counter()
        self.next = 0
        while self.next is not None:
            self.step()

    def read(self, operand, words=1):
        """Raises KeyError for what is unknown. Negation is left unwrapped, to give the carry."""
        mask = 2 ** (32 * words) - 1
        if re.fullmatch(r"-?0x\w+", operand):
            return int(operand, 16) & mask
        if operand[0] in "-~!":
            x = self.read(operand[1:], words)
            return {"-": (x ^ mask) + 1, "~": x ^ mask, "!": 1 - x}[operand[0]]
        if constant := re.fullmatch(r"c\[(\w+)\]\[(.*)\]", operand):
            at = sum(map(self.read, constant[2].split("+"))) & WORD
            cells = self.banks[int(constant[1], 16)][at : at + 4 * words]
            return int.from_bytes(cells, "little")
        if operand.endswith(("RZ", "PT")):
            return int(operand.endswith("PT"))
        return sum(self.registers[name] << 32 * i for i, name in enumerate(span(operand, words)))

    def step(self):
        line = self.code[self.next].replace(".reuse", "")
        guard, opcode, rest = re.fullmatch(r"(?:@(\S+) )?(\S+) ?(.*)", line).groups("PT")
        self.executed[opcode] += 1  # It is issued even if its guard turns it off.
        self.next += 16
        name, *modifiers = opcode.removeprefix("U").split(".")
        operands = re.split(r",? +", rest)
        try:
            if not self.read(guard):
                return
        except KeyError:
            if name in ("CALL", "RET", "EXIT"):
                raise
        if name == "EXIT":
            self.next = None
        elif name in ("BRA", "CALL"):
            self.branch(guard, *operands)
        elif name == "RET":
            self.next = self.read(operands[0])
        elif name in ("BRX", "BRXU"):
            self.next += self.read(operands[0]) + int(operands[1], 16)
        elif name == "STG":
            self.store(modifiers, *operands)
        elif name not in ("BSSY", "BSYNC", "NOP"):
            self.assign(guard, name, modifiers, operands)

    def branch(self, guard, *operands):
        target = self.labels[operands[-1][2:-1]]
        try:
            taken = all(map(self.read, (guard, *operands[:-1])))
        except KeyError:
            taken = any("CALL" in self.code[at] for at in range(self.next, target, 16))
            if not taken:
                raise
        self.next = target if taken else self.next

    def store(self, modifiers, place, source):
        size = bits_moved(modifiers) // 8
        base, offset = re.search(r"\[(\w+)\.64\+?(.*)\]$", place).groups()
        at = self.read(base, 2) + int(offset or "0", 16)
        try:
            data = self.read(source, (size + 3) // 4).to_bytes(16, "little")[:size]
        except KeyError:
            data = [None] * size
        self.stored.update(enumerate(data, at))

    def assign(self, guard, name, modifiers, operands):
        """The results come first: a register, and predicates before or after it."""
        count = 1 + (bool(PREDICATE.fullmatch(operands[0])) and name != "FCHK")
        while name in ("IADD3", "IMAD", "LEA") and PREDICATE.fullmatch(operands[count]):
            count += 1
        wide = modifiers[:1] in (["WIDE"], ["F64"]) or name in ("CS2R", "DADD", "DMUL", "DFMA")
        words = 2 if wide else (bits_moved(modifiers) + 31) // 32
        targets = span(operands[0], words) + operands[1:count]
        if name == "R2P":
            targets = [f"P{i}" for i in range(7) if int(operands[2], 16) >> i & 1]
        try:
            self.read(guard)
            value, *flags = self.compute(name, modifiers, operands[count:], words, count)
            values = [value >> 32 * i & WORD for i in range(words)] + flags
            self.registers.update(zip(targets, values, strict=False))
        except KeyError:
            for target in targets:
                self.registers.pop(target, None)

    def compute(self, name, modifiers, sources, words, results):
        """Returns an instruction's results. Raises KeyError if they cannot be known."""
        number = (lambda x: x) if "U32" in modifiers else signed
        match name:
            case "MOV" | "LDC" | "S2R" | "S2UR" | "CS2R" | "R2UR":
                return [self.read(sources[0], words)]
            case "LDG":
                return [self.loaded % 2 ** bits_moved(modifiers)]
            case "P2R":
                base, mask = map(self.read, sources[1:])
                bits = (self.read(f"P{i}") << i for i in range(7) if mask >> i & 1)
                return [base & ~mask | sum(bits)]
            case "HFMA2" if sources[:2] == ["-RZ", "RZ"]:  # a way to load a constant
                return struct.unpack(">I", struct.pack(">ee", *map(float, sources[2:])))
            case "IMAD" if {"WIDE", "HI"} & {*modifiers}:
                a, b = (number(self.read(source) & WORD) for source in sources[:2])
                total = a * b + self.read(sources[2], 2) + sum(map(self.read, sources[3:]))
                return total >> 32 * ("HI" in modifiers), total >> 64 & 1
        x = [self.read(source) for source in sources]
        match name:
            case "IADD3" | "VIADD":
                return sum(x), int(sum(x) >> 32 > 0), int(sum(x) >> 32 > 1)
            case "IMAD":
                return [x[0] * x[1] + sum(x[2:])]
            case "LEA" if "HI" in modifiers:
                if "SX32" in modifiers:
                    x.insert(2, signed(x[0]) >> 32)
                total = ((x[2] << 32 | x[0]) << x[3] >> 32 & WORD) + x[1] + sum(x[4:])
                return total, total >> 32
            case "LEA":
                total = (x[0] << x[2] & WORD) + x[1]
                return total, total >> 32
            case "LOP3":
                value = logic(x[3], *x[:3])
                return (int(value != 0) | x[4], value)[2 - results :]
            case "PLOP3":
                return logic(x[3], *x[:3]) & 1, logic(x[4], *x[:3]) & 1
            case "SHF":
                pair = x[2] << 32 | x[0]
                pair = signed(pair, 64) if {"S32", "S64"} & {*modifiers} else pair
                reach = 64 if {"U64", "S64"} & {*modifiers} else 32
                bits = x[1] % reach if "W" in modifiers else min(x[1], reach)
                shifted = pair << bits if "L" in modifiers else pair >> bits
                return [shifted >> 32 * ("HI" in modifiers)]
            case "PRMT" if not x[1] & 0x8888:
                cells = struct.pack("<II", x[0], x[2])
                return [sum(cells[x[1] >> 4 * i & 7] << 8 * i for i in range(4))]
            case "SEL":
                return [x[0] if x[2] else x[1]]
            case "IMNMX" | "VIMNMX" | "VIADDMNMX":
                return [(min if x[-1] else max)(sum(x[:-2]) & WORD, x[-2], key=number)]
            case "ISETP":
                holds = getattr(operator, modifiers[0].lower())(number(x[0]), number(x[1]))
                holds = x[3] if "EX" in modifiers and x[0] == x[1] else int(holds)
                return [holds & x[2] if "AND" in modifiers else holds | x[2]]
            case "R2P":
                return [x[0] >> i & 1 for i in range(7) if x[1] >> i & 1]
            # Integer division starts from a float32 reciprocal.
            case "I2F" if modifiers == ["U32", "RP"]:
                return [as_bits(x[0]) + (float(np.float32(x[0])) < x[0])]
            case "MUFU" if modifiers == ["RCP"]:
                return [as_bits(1 / as_float(x[0]))]
            case "F2I" if "U32" in modifiers:
                return [min(int(as_float(x[0])), WORD)]
        raise KeyError(name)


def span(register, words):
    """The names of `words` registers from this one."""
    if words == 1 or register.endswith("Z"):
        return [register] * words
    kind, first = re.fullmatch(r"(U?R)(\d+)", register).groups()
    return [f"{kind}{int(first) + i}" for i in range(words)]


def bits_moved(modifiers):
    sizes = {"U8": 8, "S8": 8, "U16": 16, "S16": 16, "64": 64, "128": 128}
    return next((sizes[modifier] for modifier in modifiers if modifier in sizes), 32)
