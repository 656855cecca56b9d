"""The CRC-32 of a member whose pieces are read or written by several ranks and threads.

The CRC is linear. That of a whole is the XOR of its pieces' CRCs, each advanced over the bytes
that follow it, and to advance over n bytes is to multiply by x^(8n) modulo the CRC's polynomial.
So whoever moves a piece also sums it, while it is in cache, and no byte is visited again.
"""

import functools
import threading
import zlib
from array import array
from collections.abc import Callable, Sequence
from concurrent.futures import Future

import numpy as np

from hashlayer import _core, _io, _mpi
from hashlayer._checkpoint.archive import Member

MAX_THREADS = 4
PIECE_BYTES = 2**20  # the least that is worth a thread

# Bit 31 is the coefficient of x^0, and bit 0 that of x^31.
_POLYNOMIAL, _ONE, _X8 = 0xEDB88320, 1 << 31, 1 << 23


def _multiply(a: int, b: int) -> int:
    product = 0
    while a:
        if a & _ONE:
            product ^= b
        a, b = (a & ~_ONE) << 1, (b >> 1) ^ (_POLYNOMIAL if b & 1 else 0)
    return product


@functools.lru_cache(256)
def _power(size: int) -> int:
    """Returns x^(8 * size), modulo the polynomial."""
    if size == 0:
        return _ONE
    root = _power(size // 2)
    return _multiply(_multiply(root, root), _X8 if size % 2 else _ONE)


def advance(crc: int, size: int) -> int:
    """What a piece with this CRC adds to the CRC of a whole that has `size` more bytes after it."""
    return _multiply(_power(size), crc)


def _side_by_side(calls: Sequence[Callable[[], int]]) -> list[int]:
    """Runs the last call here and each other in a thread. All have ended when this does."""
    futures, threads = [Future[int]() for _ in calls], []

    def run(index: int) -> None:
        try:
            futures[index].set_result(calls[index]())
        except Exception as error:
            futures[index].set_exception(error)

    try:
        for index in range(len(calls) - 1):
            thread = threading.Thread(target=run, args=(index,))
            try:
                thread.start()
                threads.append(thread)
            except RuntimeError:  # no thread can start, as while Python exits
                run(index)
        run(len(calls) - 1)
    finally:
        for thread in threads:
            thread.join()
    return [future.result() for future in futures]


class Summing:
    """Moves this rank's parts of a member, in rising order, and sums them as it goes.

    `read` and `write` take offsets from the member's first byte.
    """

    def __init__(self, file: _io.File, member: Member) -> None:
        self.file, self.member = file, member
        self.crc = self.end = 0

    def read(self, offset: int, buffer: memoryview) -> None:
        self._share(self._read_piece, offset, buffer)

    def write(self, offset: int, buffer: memoryview) -> None:
        self._share(self._write_piece, offset, buffer)

    def _read_piece(self, offset: int, piece: memoryview) -> int:
        self.file.read_into(self.member.start + offset, piece)
        return zlib.crc32(piece)

    def _write_piece(self, offset: int, piece: memoryview) -> int:
        # If another thread changed the weights between the write and the sum, a file that cannot
        # be loaded would replace a good one.
        snapshot = np.array(piece).data
        self.file.write(self.member.start + offset, snapshot)
        return zlib.crc32(snapshot)

    def _share(
        self, move: Callable[[int, memoryview], int], offset: int, buffer: memoryview
    ) -> None:
        threads = max(1, min(_core.get_num_threads(), MAX_THREADS, len(buffer) // PIECE_BYTES))
        step = -(-len(buffer) // threads)
        # Slices of one memoryview share a count, which is not safe between threads without the GIL.
        data = np.frombuffer(buffer, np.uint8)
        pieces = [(offset + at, data[at : at + step].data) for at in range(0, len(data), step)]
        crcs = _side_by_side([functools.partial(move, *piece) for piece in pieces])
        for (at, piece), crc in zip(pieces, crcs, strict=True):
            self.crc = advance(self.crc, at + len(piece) - self.end) ^ crc
            self.end = at + len(piece)

    def add(self, start: bytes) -> None:
        """Counts the member's first bytes, which the caller moves. Call it first, on one rank."""
        self.crc, self.end = zlib.crc32(start), len(start)

    def total(self, group: _mpi.Group) -> int:
        """The CRC of the whole member. Collective."""
        crc = array("I", [advance(self.crc, self.member.size - self.end)])
        if group.size > 1:
            mpi = _mpi.mpi()
            with group.transfer() as channel:
                channel.call(channel.comm.Allreduce, mpi.IN_PLACE, crc, mpi.BXOR)
        return crc[0]
