"""Files that several ranks read or write together."""

from hashlayer._io.atomic import replacing
from hashlayer._io.files import File, Path, naming, reading
from hashlayer._io.json_text import parse_json
from hashlayer._io.serial import write_bytes, writing

__all__ = ["File", "Path", "naming", "parse_json", "reading", "replacing", "write_bytes", "writing"]
