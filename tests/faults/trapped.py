"""Runs commands in a process that ends at its first use of a socket, a name lookup or another program.

It reads a JSON list of argument lists, and prints each one's exit status and output as a JSON line.
"""

import json
import os
import sys

TRAPPED = 70
_EVENTS = ("socket.", "subprocess.", "os.exec", "os.posix_spawn", "os.system")


def trap(event, arguments):
    if event.startswith(_EVENTS):
        os.write(2, event.encode())
        os._exit(TRAPPED)  # an exception could be caught, and the attempt would go unseen


def main():
    sys.addaudithook(trap)
    from click.testing import CliRunner

    from counterfoil.cli import counterfoil_command

    for arguments in json.load(sys.stdin):
        result = CliRunner().invoke(counterfoil_command, arguments, catch_exceptions=False)
        print(json.dumps([result.exit_code, result.stdout]))


if __name__ == "__main__":
    main()
