"""The Python half of the layers: calls, the registry, and the layers written in Python."""

from hashlayer._layers import base

# Pickles name that module, which never moves.
base.Backprop.__module__ = base.rebuild.__module__ = "hashlayer._layer"
