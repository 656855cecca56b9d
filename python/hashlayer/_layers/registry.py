"""Layers by name. The names are those under which LBANN registers its layers with cereal."""

from __future__ import annotations

import functools
import inspect
import itertools
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from hashlayer._checks import check_json, device_kind
from hashlayer._core import Layer, UniformHash, device_name
from hashlayer._layers.base import checked_names
from hashlayer._layers.projection import RandomProjection
from hashlayer._messages import shorten, show

L = TypeVar("L", bound=type[Layer])

_DTYPES = {"float32": "float", "float64": "double"}
_LAYOUTS = {"data_parallel": "DATA_PARALLEL", "model_parallel": "MODEL_PARALLEL"}
_DEVICES = {"cpu": "El::Device::CPU", "cuda": "El::Device::GPU", "auto": "auto"}
COMMON_KEYS = {"type_name", "name", "device", "parents", "children", "input_dims"}  # of a config
RESERVED_KEYS = COMMON_KEYS | {"dtype", "layout"}

_classes: dict[str, type[Layer]] = {
    "uniform_hash_layer": UniformHash,
    "random_projection_layer": RandomProjection,
}


def _full_name(family: str, dtype: str, layout: str, device: str) -> str:
    return f"{family}({_DTYPES[dtype]},{_LAYOUTS[layout]},{_DEVICES[device_kind(device)]})"


# The dtype, layout and device of each form, by what follows the family in its full name.
_FORMS = {_full_name("", *form): form for form in itertools.product(_DTYPES, _LAYOUTS, _DEVICES)}


def _family_of(cls: type) -> str | None:
    return next((name for name, known in list(_classes.items()) if known is cls), None)


def register_layer(name: str) -> Callable[[L], L]:
    """A class decorator that registers every dtype, layout and device form of a Layer subclass.

    `name` is the part before the parenthesis, such as "scale_layer". The class must take `dtype`,
    `layout`, `device`, `name` and the keys of its get_config() as keyword arguments.
    """
    if not isinstance(name, str):
        raise TypeError(
            f"register_layer takes a name, as in @register_layer('a_layer'), not {show(name)}"
        )
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.]*", name):
        raise ValueError(f"a layer's registered name must be like 'scale_layer', not {show(name)}")

    def register(cls: L) -> L:
        if not (isinstance(cls, type) and issubclass(cls, Layer)) or cls is Layer:
            raise TypeError(
                f"only a subclass of hashlayer.Layer can be registered, not {show(cls)}"
            )
        if (family := _family_of(cls)) is not None:
            raise ValueError(f"{cls.__name__} is registered already, as {show(family)}")
        if _classes.setdefault(name, cls) is not cls:
            raise ValueError(f"a layer is registered as {show(name)} already: choose another name")
        return cls

    return register


def registered_layers() -> list[str]:
    """The type_name of every form of every registered layer, sorted."""
    return sorted(family + form for family in list(_classes) for form in _FORMS)


def type_name(layer: Layer) -> str:
    if (family := _family_of(type(layer))) is None:
        raise TypeError(
            f"{type(layer).__name__} is not registered, so it could not be rebuilt: "
            "decorate the class with @hashlayer.register_layer('some_name')"
        )
    return _full_name(family, layer.dtype.name, layer.layout, layer.device)


def type_of(layer: Layer) -> str:
    """The nearest registered class's name in words; failing that, the class's own name."""
    family = next(filter(None, map(_family_of, type(layer).__mro__)), None)
    return family.removesuffix("_layer").replace("_", " ") if family else type(layer).__name__


# Python takes longer to find a signature than all the rest of a layer's config.
_signature: Callable[[type], inspect.Signature] = functools.lru_cache(256)(inspect.signature)


def _own_config(layer: Layer) -> dict[str, Any]:
    """get_config(), checked now so that a mistake shows when saving and not when loading."""
    cls, own = type(layer), layer.get_config()
    who = f"{cls.__name__}.get_config()"
    if not isinstance(own, dict):
        raise TypeError(f"{who} must return a dict, not {type(own).__name__}")
    if clash := RESERVED_KEYS & own.keys():
        raise ValueError(f"{who} must leave out {sorted(clash)}, which Layer saves itself")
    try:
        own = check_json(own, who)
    except RecursionError:
        raise ValueError(f"{who} holds itself, or is nested too deeply for JSON") from None
    try:
        _signature(cls).bind(**own, dtype=None, layout=None, device=None, name=None)
    except TypeError as error:
        raise TypeError(
            f"{cls.__name__} could not be rebuilt, since its __init__ must take dtype, layout, "
            f"device, name and what {who} returns, and need no more: {shorten(error)}"
        ) from None
    return own


def to_config(layer: Layer) -> dict[str, Any]:
    return {
        "type_name": layer.type_name,
        "name": layer.name,
        "device": layer.device,
        "parents": checked_names(layer.parents, "parents"),
        "children": checked_names(layer.children, "children"),
        "input_dims": check_json(layer.input_dims, "input_dims"),
        **_own_config(layer),
    }


def with_device(config: dict[str, Any], device: str) -> dict[str, Any]:
    """The config of the same layer on another device."""
    family, dtype, layout, _ = _find(config["type_name"])
    device = device_name(device)
    return config | {"type_name": _full_name(family, dtype, layout, device), "device": device}


def _find(type_name: object) -> tuple[str, str, str, str]:
    if not isinstance(type_name, str):
        raise TypeError(f"type_name must be a str, not {type(type_name).__name__}")
    family, parenthesis, rest = type_name.replace(" ", "").partition("(")
    if family in _classes and (form := _FORMS.get(parenthesis + rest)):
        return family, *form
    import difflib

    (nearest,) = difflib.get_close_matches(shorten(type_name), registered_layers(), 1, 0)
    raise ValueError(
        f"no layer is registered as {show(type_name)}; the nearest is {show(nearest)}. If it is a "
        "layer of your own, import the module that registers it first"
    )


def create_layer(
    type_name: str,
    *,
    device: str | None = None,
    parents: Iterable[str] | None = None,
    children: Iterable[str] | None = None,
    input_dims: Iterable[int] | None = None,
    **config: Any,
) -> Layer:
    """Builds the layer that is registered as `type_name`; the inverse of Layer.to_config().

    The name gives the dtype, the layout and the kind of device, and `device` may say which GPU.
    `parents` and `children` name the layers before and after it. With `input_dims`, the shape of
    one sample, the layer is set up. The rest of `config`, `name` included, goes to its constructor.
    """
    family, dtype, layout, kind = _find(type_name)
    device = kind if device is None else device_name(device)
    if device_kind(device) != kind:
        raise ValueError(
            f"device={show(device)} does not agree with {show(type_name)}: use another form"
        )
    if clash := {"dtype", "layout"} & config.keys():
        raise TypeError(
            f"{show(type_name)} fixes the {' and '.join(sorted(clash))}: leave that out"
        )
    layer = _classes[family](dtype=dtype, layout=layout, device=device, **config)
    if (layer.dtype.name, layer.layout, layer.device) != (dtype, layout, device):
        raise TypeError(
            f"{type(layer).__name__} was asked for {show(type_name)} but made {show(layer)}: "
            "its __init__ must pass dtype, layout and device on to Layer's"
        )
    if parents is not None:
        layer.parents = parents
    if children is not None:
        layer.children = children
    if input_dims is not None:
        layer.setup(input_dims)
    return layer
