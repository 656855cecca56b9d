"""The ZIP container, with stored members.

Python's zipfile reads the directory. It cannot write for us, since ranks fill a member at once and
its checksum is known only afterwards. We always write ZIP64, so large files take no other path.
"""

import io
import struct
import zipfile
from collections.abc import Sequence
from typing import NamedTuple

from hashlayer import _io
from hashlayer._messages import show

MAX_DIRECTORY_BYTES = 2**24
ALIGNMENT = 64  # of each member's data, and so of its array's entries

# Each of these begins with a signature. Names are those of PKWARE's APPNOTE.TXT.
_LOCAL_HEADER = struct.Struct("<4s5H3L2H")
_CENTRAL_HEADER = struct.Struct("<4s6H3L5H2L")
_ZIP64_END = struct.Struct("<4sQ2H2L4Q")
_ZIP64_LOCATOR = struct.Struct("<4sLQL")
_END = struct.Struct("<4s4H2LH")
_LOCAL_SIGNATURE = b"PK\3\4"

_VERSION, _MADE_ON_UNIX, _PERMISSIONS = 45, 3 << 8, 0o100644 << 16
_IN_ZIP64 = 0xFFFFFFFF
# The version needed, no flags, no compression, and midnight on 1 January 1980, for equal bytes.
_COMMON = (_VERSION, 0, zipfile.ZIP_STORED, 0, 0x21)
_ZIP64_EXTRA, _PADDING_EXTRA = 0x0001, 0xD935
_ENCRYPTED = 1


class Member(NamedTuple):
    name: str
    header: int  # where its local header is in the file
    start: int  # where its data is
    size: int
    crc: int = 0

    @property
    def end(self) -> int:
        return self.start + self.size


def _extra(kind: int, data: bytes) -> bytes:
    return struct.pack("<2H", kind, len(data)) + data


def local_header(member: Member) -> bytes:
    """The bytes before the data. Their number depends only on the member's name and `header`."""
    name = member.name.encode("ascii")
    extra = _extra(_ZIP64_EXTRA, struct.pack("<2Q", member.size, member.size))
    unpadded = member.header + _LOCAL_HEADER.size + len(name) + len(extra) + 6
    extra += _extra(_PADDING_EXTRA, struct.pack("<H", ALIGNMENT) + bytes(-unpadded % ALIGNMENT))
    fields = (*_COMMON, member.crc, _IN_ZIP64, _IN_ZIP64, len(name), len(extra))
    return _LOCAL_HEADER.pack(_LOCAL_SIGNATURE, *fields) + name + extra


def place(name: str, size: int, at: int) -> Member:
    """A member whose header begins at `at`. It has no checksum yet."""
    return Member(name, at, at + len(local_header(Member(name, at, 0, size))), size)


def _central_header(member: Member) -> bytes:
    name = member.name.encode("ascii")
    extra = _extra(_ZIP64_EXTRA, struct.pack("<3Q", member.size, member.size, member.header))
    fields = (_MADE_ON_UNIX | _VERSION, *_COMMON, member.crc, _IN_ZIP64, _IN_ZIP64)
    rest = (len(name), len(extra), 0, 0, 0, _PERMISSIONS, _IN_ZIP64)
    return _CENTRAL_HEADER.pack(b"PK\1\2", *fields, *rest) + name + extra


def directory(members: Sequence[Member]) -> bytes:
    """The ZIP directory and end records, which follow the last member."""
    entries, count, start = b"".join(map(_central_header, members)), len(members), members[-1].end
    wide = (count, count, len(entries), start)
    narrow = map(min, wide, (0xFFFF, 0xFFFF, _IN_ZIP64, _IN_ZIP64))
    return (
        entries
        + _ZIP64_END.pack(b"PK\6\6", _ZIP64_END.size - 12, _VERSION, _VERSION, 0, 0, *wide)
        + _ZIP64_LOCATOR.pack(b"PK\6\7", 0, start + len(entries), 1)
        + _END.pack(b"PK\5\6", 0, 0, *narrow, 0)
    )


def read(file: _io.File, start: int, size: int) -> bytes:
    data = bytearray(size)
    file.read_into(start, data)
    return bytes(data)


class _Cursor(io.RawIOBase):
    """A file as zipfile wants it, which refuses to read a directory that is over the limit.

    zipfile takes an OSError to mean a bad archive, so one from the disk is kept in `failure`.
    """

    def __init__(self, file: _io.File) -> None:
        self.file, self.size, self.position = file, file.size, 0
        self.failure: OSError | None = None

    def seek(self, offset: int, whence: int = 0) -> int:
        position = (0, self.position, self.size)[whence] + offset
        if position < 0:
            raise OSError("an offset is negative")
        self.position = position
        return position

    def read(self, size: int = -1) -> bytes:
        left = max(0, self.size - self.position)
        size = left if size < 0 else min(size, left)
        if size > MAX_DIRECTORY_BYTES:
            raise ValueError(f"its directory is over the limit of {MAX_DIRECTORY_BYTES} bytes")
        try:
            data = read(self.file, self.position, size)
        except OSError as error:
            self.failure = error
            raise
        self.position += size
        return data


def _entries(file: _io.File) -> list[zipfile.ZipInfo]:
    cursor = _Cursor(file)
    try:
        with zipfile.ZipFile(cursor) as archive:
            return archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, OSError, ValueError, struct.error) as error:
        if cursor.failure is not None:
            raise cursor.failure from None
        if cursor.size >= 4 and read(file, 0, 4) != _LOCAL_SIGNATURE:
            raise ValueError("it is not an .npz file; expected one from hashlayer.save()") from None
        raise ValueError(f"it is truncated or damaged ({error}); copy or save it again") from None


def _locate(file: _io.File, entry: zipfile.ZipInfo, earliest: int, latest: int) -> Member:
    name, at, size = entry.filename, entry.header_offset, entry.file_size
    if entry.compress_type != zipfile.ZIP_STORED or entry.flag_bits & _ENCRYPTED:
        raise ValueError(f"{show(name)} is compressed or encrypted: pack it again with `zip -0 -D`")
    expected = name.encode()
    if earliest <= at <= latest - _LOCAL_HEADER.size - len(expected):
        found = read(file, at, _LOCAL_HEADER.size + len(expected))
        signature, *_, name_size, extra_size = _LOCAL_HEADER.unpack_from(found)
        member = Member(name, at, at + _LOCAL_HEADER.size + name_size + extra_size, size, entry.CRC)
        agrees = signature == _LOCAL_SIGNATURE and found[_LOCAL_HEADER.size :] == expected
        if agrees and entry.compress_size == size and member.end <= latest:
            return member
    raise ValueError(f"it is damaged: {show(name)} is not where and what the ZIP directory says")


def read_members(file: _io.File) -> dict[str, Member]:
    """Raises ValueError unless the members lie apart within the file, which bounds their sizes."""
    members: dict[str, Member] = {}
    end, size = 0, file.size
    for entry in sorted(_entries(file), key=lambda entry: entry.header_offset):
        member = _locate(file, entry, end, size)
        if members.setdefault(member.name, member) is not member:
            raise ValueError(f"it holds {show(member.name)} twice")
        end = member.end
    return members
