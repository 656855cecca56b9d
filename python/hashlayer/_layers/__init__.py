"""The Python half of the layers: calls, the registry, and the layers written in Python."""
