"""Runs PTX with no GPU, by translating it to C under the rules of the PTX ISA.

instructions.py and prelude.h say what each instruction means, translate.py reads a module, and
__main__.py compiles the result for the stand-in driver, which calls it through kernel.h.

Threads run one after another, so they may not work together. A kernel takes one struct, runs on a
grid of one dimension, calls no function and has no local or shared memory. Anything else, and any
instruction or modifier that is not listed, raises `Unsupported`.
"""


class Unsupported(Exception):
    """The PTX holds something whose meaning is not written down here."""
