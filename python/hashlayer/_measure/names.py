"""A message of names, as csrc/measure/names.h defines it."""

from array import array
from collections.abc import Sequence
from itertools import accumulate, chain

from hashlayer import _core

ROOT = -1


class Names:
    """A tree of names. Its nodes are numbered from 0, and a parent comes before its children."""

    def __init__(self, message: bytes) -> None:
        self._children = _core.index_names(message)  # which checks the message
        words = memoryview(message).cast("q")
        self.count = words[0]
        entries = words[1 : 1 + 2 * self.count]
        self.parents, self._ends = entries[::2], entries[1::2]
        # This is a copy, since without the GIL two threads must not slice one memoryview.
        self._text = bytes(message[8 + entries.nbytes :])

    def name(self, node: int) -> str:
        start = self._ends[node - 1] if node else 0
        return self._text[start : self._ends[node]].decode()

    def children(self, node: int) -> dict[str, int]:
        return self._children.get(node, {})


def pack_names(parents: Sequence[int], names: Sequence[str]) -> bytes:
    texts = [name.encode() for name in names]
    entries = zip(parents, accumulate(map(len, texts)), strict=True)
    text = b"".join(texts)
    return array("q", [len(texts), *chain(*entries)]).tobytes() + text + bytes(-len(text) % 8)
