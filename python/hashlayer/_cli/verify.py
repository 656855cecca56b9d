"""Checks the hash of every one of the 2^32 float32 inputs against recorded checksums."""

import argparse
import json
import re
import zlib
from importlib import resources

import numpy as np

import hashlayer as hl
from hashlayer import _core
from hashlayer._checks import gpu_ordinal
from hashlayer._messages import show

_CHUNK, _CHUNKS = 1 << 24, 256
_PIECE = 1 << 22  # values hashed at a time


def _chunks(text: str) -> list[int]:
    chunks: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", part)
        if not match or not int(match[1]) <= int(match[2] or match[1]) < _CHUNKS:
            raise argparse.ArgumentTypeError(
                f"expected numbers or ranges from 0 to {_CHUNKS - 1}, as in 0-3,36, "
                f"not {show(part)}"
            )
        chunks += range(int(match[1]), int(match[2] or match[1]) + 1)
    return chunks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--backend", help="a CPU back end: avx512, avx2 or portable")
    where.add_argument("--device", default="cpu", help="cpu (the default), cuda or cuda:N")
    parser.add_argument(
        "--chunks",
        type=_chunks,
        default=range(_CHUNKS),
        help=f"which of the {_CHUNKS} chunks of 2^24 inputs, as in 0-3,36 (default: all)",
    )


def _checksum(chunk: int, device: str) -> str:
    bits = np.arange(chunk * _CHUNK, chunk * _CHUNK + _PIECE, dtype=np.uint32)
    out, crc = np.empty(_PIECE, np.float32), 0
    for _ in range(_CHUNK // _PIECE):
        crc = zlib.crc32(hl.uniform_hash(bits.view(np.float32), out=out, device=device).data, crc)
        bits += _PIECE
    return f"{crc:08x}"


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    if args.backend:
        hl.set_backend(args.backend)
    device = _core.choose_device(args.device)
    engine = hl.get_backend() if device == "cpu" else _core.gpu_describe(gpu_ordinal(device))[0]
    expected = json.loads((resources.files(hl) / "float32_sweep.json").read_text())["crc32"]

    wrong = 0
    for chunk in tqdm(args.chunks, desc=f"{device} ({engine})", unit="chunk"):
        if (found := _checksum(chunk, device)) != expected[chunk]:
            tqdm.write(f"chunk {chunk} is WRONG: its CRC-32 is {found}, not {expected[chunk]}")
            wrong += 1
    total, inputs = len(args.chunks), len(args.chunks) * _CHUNK
    print(f"{device} ({engine}): {total - wrong} of {total} chunks match ({inputs:,} inputs)")
    return 1 if wrong else 0
