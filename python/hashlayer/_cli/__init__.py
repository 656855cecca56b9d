"""python -m hashlayer. Each command's module has add_arguments(parser) and run(args)."""

import argparse
import sys
from typing import NoReturn

from hashlayer import __version__
from hashlayer._cli import demo, hash, verify
from hashlayer._cli.stopping import INTERRUPTED
from hashlayer._messages import shorten

_COMMANDS = {"hash": hash, "verify": verify}
_LONGEST_MESSAGE = 2000


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(shorten(message, _LONGEST_MESSAGE))  # it may quote an argument as it came


def main() -> int:
    parser = _Parser(prog="python -m hashlayer", description=f"With no command: {demo.__doc__}")
    parser.add_argument("--version", action="version", version=f"hashlayer {__version__}")
    parser.set_defaults(run=demo.run)
    commands = parser.add_subparsers(title="commands")
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(run=module.run)
        module.add_arguments(command)
    args = parser.parse_args()
    try:
        return args.run(args)
    except (MemoryError, OSError, TypeError, ValueError) as error:
        message = shorten(error, _LONGEST_MESSAGE) or type(error).__name__
        print(f"hashlayer: error: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
