"""Checkpoints. docs/checkpoints.md states the format, which later releases must go on reading.

archive   the ZIP container: where each member lies
checksum  CRC-32 of a member that ranks and threads move in pieces
manifest  the JSON that describes the contents, and its checks
contents  from the items of a save to the manifest's records
losses    warnings of what a user's layer loses on the way
saving    save()
loading   load()
"""

from hashlayer._checkpoint.loading import CheckpointError, load
from hashlayer._checkpoint.saving import save

__all__ = ["CheckpointError", "load", "save"]
