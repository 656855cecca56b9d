"""Pickles of Weights name this module, so this name stays here in every release."""

from hashlayer._random.weights import _unpickle

__all__ = ["_unpickle"]
