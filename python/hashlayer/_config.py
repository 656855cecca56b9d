"""Pickles of show_config name this module, so it stays here in every release."""

from hashlayer._runtime.config import show_config

__all__ = ["show_config"]
