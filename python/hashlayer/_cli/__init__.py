"""python -m hashlayer. Each command's module has add_arguments(parser) and run(args)."""

import argparse
import sys

from hashlayer import __version__
from hashlayer._cli import demo, hash, verify

_COMMANDS = {"hash": hash, "verify": verify}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m hashlayer", description=f"With no command: {demo.__doc__}"
    )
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
    except (OSError, TypeError, ValueError) as error:
        print(f"hashlayer: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
