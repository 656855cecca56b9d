"""Files that several ranks read or write together."""

from hashlayer._io.atomic import replacing
from hashlayer._io.files import File, Path, reading
from hashlayer._io.serial import write_bytes, writing

__all__ = ["File", "Path", "reading", "replacing", "write_bytes", "writing"]
