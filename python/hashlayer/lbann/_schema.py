"""As much of LBANN's schema as we need, in a pool of our own so that LBANN's can be loaded too."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_PACKAGE = "lbann_data"

DATA_TYPES = ("DEFAULT_DATATYPE", "FLOAT", "DOUBLE", "FP16", "COMPLEX_FLOAT", "COMPLEX_DOUBLE")

# Each field's number and type. Layer has every field that LBANN allows in a uniform hash layer,
# even those that we have no use for, so that any other can be called a mistake.
_MESSAGES: dict[str, dict[str, tuple[int, str]]] = {
    "LbannPB": {"model": (2, "Model")},
    "Model": {"layer": (10, "repeated Layer")},
    "Layer": {
        "name": (1, "string"),
        "parents": (2, "repeated string"),
        "children": (3, "repeated string"),
        "weights": (4, "repeated string"),
        "device_allocation": (5, "string"),
        "datatype": (6, "DataType"),
        "hint_layer": (10, "string"),
        "data_layout": (11, "string"),
        "parallel_strategy": (12, "ParallelStrategy"),
        "grid_tag": (13, "Int64Value"),
        "uniform_hash": (312, "UniformHash"),
        "freeze": (401, "bool"),
    },
    "Int64Value": {"value": (1, "int64")},
    "ParallelStrategy": {},
    "UniformHash": {},
    # Not LBANN's: a model with no demands on the layers that are not ours.
    "Outline": {"model": (2, "ModelOutline")},
    "ModelOutline": {"layer": (10, "repeated LayerOutline")},
    "LayerOutline": {"uniform_hash": (312, "UniformHash")},
}

# A field of Layer that is in this range and not above says that the layer is of another type.
LAYER_TYPES = range(20, 408)

_SCALARS = {"bool": _Field.TYPE_BOOL, "int64": _Field.TYPE_INT64, "string": _Field.TYPE_STRING}


def _field(name: str, number: int, declaration: str) -> _Field:
    repeated, _, kind = declaration.rpartition(" ")
    label = _Field.LABEL_REPEATED if repeated else _Field.LABEL_OPTIONAL
    if kind in _SCALARS:
        return _Field(name=name, number=number, label=label, type=_SCALARS[kind])
    sort = _Field.TYPE_MESSAGE if kind in _MESSAGES else _Field.TYPE_ENUM
    return _Field(name=name, number=number, label=label, type=sort, type_name=f".{_PACKAGE}.{kind}")


def _classes(*names: str) -> list[Any]:
    file = descriptor_pb2.FileDescriptorProto(name="lbann.proto", package=_PACKAGE, syntax="proto3")
    data_type = file.enum_type.add(name="DataType")
    for number, name in enumerate(DATA_TYPES):
        data_type.value.add(name=name, number=number)
    for name, fields in _MESSAGES.items():
        file.message_type.add(name=name, field=[_field(k, *v) for k, v in fields.items()])
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    found = (pool.FindMessageTypeByName(f"{_PACKAGE}.{name}") for name in names)
    return list(map(message_factory.GetMessageClass, found))


LbannPB, Layer, Outline = _classes("LbannPB", "Layer", "Outline")


def layers_of(file: Any) -> list[Any]:
    """The layers of an LbannPB or an Outline."""
    if not file.HasField("model"):
        raise ValueError(
            "expected an LBANN model file, which has a `model { ... }`, but found none; for a "
            "single layer, use from_proto() or from_prototext()"
        )
    return list(file.model.layer)
