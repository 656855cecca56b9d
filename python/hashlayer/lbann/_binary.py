"""Layer messages from protobuf's binary format."""

from typing import Any

from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from hashlayer._messages import show
from hashlayer.lbann import _schema

_MODEL_TAG = b"\x12"
_FILE_TAGS = (b"\x0a", _MODEL_TAG, b"\x1a", b"\x2a", b"\x32", b"\xe2")  # of LbannPB's fields


def is_model(data: bytes) -> bool:
    """Whether a file is binary. Its first byte cannot tell, as text may begin with a line feed."""
    return data.startswith(_FILE_TAGS) and _MODEL_TAG in data


def _parse(kind: Any, data: bytes) -> Any:
    try:
        return kind.FromString(data)
    except (DecodeError, UnicodeDecodeError, RecursionError):
        raise ValueError(
            f"expected a binary {kind.DESCRIPTOR.full_name} message, but these {len(data)} bytes "
            "are truncated, damaged or something else"
        ) from None


def _checked(layer: Any) -> Any:
    """Fields from a later LBANN are passed over, as protobuf intends; a garbled one is not."""
    known = layer.DESCRIPTOR.fields_by_number
    for field in UnknownFieldSet(layer):  # type: ignore[attr-defined]
        if field.field_number in known:
            raise ValueError(
                f"layer {show(layer.name)} is damaged: its {known[field.field_number].name} has "
                f"the wrong wire type, {field.wire_type}"
            )
        if field.field_number in _schema.LAYER_TYPES:
            raise ValueError(
                f"expected a uniform hash layer and nothing else, but layer {show(layer.name)} "
                f"has field {field.field_number}, which is another type of layer"
            )
    return layer


def parse_layer(data: bytes) -> Any:
    return _checked(_parse(_schema.Layer, data))


def parse_model(data: bytes) -> list[Any]:
    layers = _schema.layers_of(_parse(_schema.LbannPB, data))
    return [_checked(layer) for layer in layers if layer.HasField("uniform_hash")]
