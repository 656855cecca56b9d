"""Uniform hash layers as LBANN's protobuf messages. Needs the protobuf library.

A message keeps a layer's name, parents, children, dtype, layout and kind of device. Fields that
it omits mean float32, "data_parallel" and "auto". Malformed input raises ValueError.
"""

import os

from hashlayer import _io
from hashlayer._core import UniformHash
from hashlayer._messages import shorten

try:
    from google.protobuf import text_format
except ImportError as error:
    raise ModuleNotFoundError(
        "hashlayer.lbann needs the protobuf library: pip install protobuf",
        name="google.protobuf",
    ) from error

from hashlayer.lbann import _binary, _convert, _text

__all__ = ["from_proto", "from_prototext", "read_model", "to_proto", "to_prototext"]


def to_proto(layer: UniformHash) -> bytes:
    """Returns `layer` as a binary `lbann_data.Layer` message."""
    return _convert.to_message(layer).SerializeToString()


def to_prototext(layer: UniformHash) -> str:
    """Returns `layer` as a `lbann_data.Layer` message in protobuf's text format, in ASCII."""
    return text_format.MessageToString(_convert.to_message(layer), as_utf8=False)


def from_proto(data: bytes | bytearray | memoryview) -> UniformHash:
    """Returns the layer that `data`, a binary `lbann_data.Layer` message, describes."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(
            f"data must be bytes, not {type(data).__name__}: use from_prototext() for text, and "
            "SerializeToString() to turn a message into bytes"
        )
    return _convert.from_message(_binary.parse_layer(bytes(data)))


def from_prototext(text: str | bytes) -> UniformHash:
    """Returns the layer that `text` describes: the fields inside one `layer { ... }`."""
    if not isinstance(text, str | bytes):
        raise TypeError(
            f"text must be a str or bytes, not {type(text).__name__}: for a model file, "
            "use read_model()"
        )
    return _convert.from_message(_text.parse_layer(text))


def read_model(path: _io.Path) -> dict[str, UniformHash]:
    """Returns the uniform hash layers of the LBANN model file at `path`, by name and in its order.

    The file may be text or binary. Its other layers, and the rest of it, need only be well formed.
    """
    name = os.fsdecode(path)
    with _io.naming(name), open(name, "rb") as file:
        data = file.read()
    try:
        return _convert.by_name((_binary if _binary.is_model(data) else _text).parse_model(data))
    except ValueError as error:
        raise ValueError(f"{shorten(name)}: {error}") from None
