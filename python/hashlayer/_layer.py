"""Pickles of layers name this module, so these two names stay here in every release."""

from hashlayer._layers.base import Backprop, rebuild

__all__ = ["Backprop", "rebuild"]
