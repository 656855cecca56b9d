"""Pickles of these functions name this module, so they stay here in every release."""

from hashlayer._layers.registry import create_layer, register_layer, registered_layers

__all__ = ["create_layer", "register_layer", "registered_layers"]
