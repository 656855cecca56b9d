"""Between a UniformHash and a Layer message."""

from collections.abc import Iterable
from typing import Any

from hashlayer._core import UniformHash
from hashlayer._layers.base import checked_names
from hashlayer._messages import show
from hashlayer.lbann import _schema

_DTYPES = {"DEFAULT_DATATYPE": "float32", "FLOAT": "float32", "DOUBLE": "float64"}
_LAYOUTS = {"data_parallel": "data_parallel", "model_parallel": "model_parallel"}
_DEVICES = {"cpu": "cpu", "gpu": "cuda"}


def to_message(layer: UniformHash) -> Any:
    # A subclass may compute something else, which LBANN would then not.
    if type(layer) is not UniformHash:
        raise TypeError(
            f"only a hashlayer.UniformHash is also an LBANN layer, not a {type(layer).__name__}: "
            "use hashlayer.save() for other layers"
        )
    return _schema.Layer(
        name=layer.name,
        parents=checked_names(layer.parents, "parents"),
        children=checked_names(layer.children, "children"),
        device_allocation={"auto": "", "cpu": "CPU"}.get(layer.device, "GPU"),
        datatype="FLOAT" if layer.dtype.name == "float32" else "DOUBLE",
        data_layout=layer.layout,
        uniform_hash={},
    )


def _choice(message: Any, field: str, choices: dict[str, str], default: str) -> str:
    value = getattr(message, field)
    if value and value.lower() not in choices:
        raise ValueError(
            f"layer {show(message.name)} has {field} {show(value)}: expected "
            f"{' or '.join(map(repr, choices))}, in any letter case"
        )
    return choices[value.lower()] if value else default


def from_message(message: Any) -> UniformHash:
    if not message.HasField("uniform_hash"):
        raise ValueError(
            f"expected a uniform hash layer, but layer {show(message.name)} has no uniform_hash "
            "field; for a whole model, use read_model()"
        )
    datatype = dict(enumerate(_schema.DATA_TYPES)).get(message.datatype, message.datatype)
    if datatype not in _DTYPES:
        raise ValueError(
            f"layer {show(message.name)} has datatype {datatype}, which hashlayer does not hash: "
            "use FLOAT or DOUBLE"
        )
    layer = UniformHash(
        _DTYPES[datatype],
        _choice(message, "data_layout", _LAYOUTS, "data_parallel"),
        _choice(message, "device_allocation", _DEVICES, "auto"),
        name=message.name or None,
    )
    layer.parents, layer.children = list(message.parents), list(message.children)
    return layer


def by_name(messages: Iterable[Any]) -> dict[str, UniformHash]:
    """A layer that has no name gets a default one that is no other's."""
    messages = list(messages)
    given = {message.name for message in messages}
    layers: dict[str, UniformHash] = {}
    for message in messages:
        layer = from_message(message)
        while not message.name and layer.name in given:
            layer = from_message(message)
        if layers.setdefault(layer.name, layer) is not layer:
            raise ValueError(f"two uniform hash layers are named {show(layer.name)}: rename one")
    return layers
