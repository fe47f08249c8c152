"""counterfoil demo"""

import contextlib
import itertools
import shlex
from pathlib import Path

import click

from counterfoil.cli import output, verify
from counterfoil.cli.demo.story import act_out
from counterfoil.cli.options import FILE
from counterfoil.schema.errors import CannotCheck

_FLAGS = "--trust trust.toml --contract contract.toml"
# What happened, the arguments that verify it, and the exit status that must follow.
_SCENES = (
    (
        "1. An honest run. The shop refunded order A-1 and signed a receipt.",
        f"honest.jsonl {_FLAGS} --task refund-A-1",
        0,
    ),
    (
        '2. A false "done". The shop answered "ok" for A-2 and lost the write. The agent claimed both refunds,\n'
        "   and an auditor read the database back.",
        f"honest.jsonl false.jsonl {_FLAGS}",
        1,
    ),
    (
        "3. A tampered run. Someone edited the auditor's failure into a pass.",
        f"tampered.jsonl {_FLAGS} --task refund-A-2",
        3,
    ),
    (
        "4. A cut-off log. Someone dropped the failure from the end of the log's bundle.",
        f"cut-off-log.jsonl {_FLAGS}",
        3,
    ),
)
_RECAP = """\
  1. The refund that happened was confirmed (exit 0).
  2. The false "done" was refuted (exit 1).
  3. The edited receipt was rejected (exit 3).
  4. The cut-off log was rejected (exit 3).
"""


@click.command("demo")
@click.argument("folder", metavar="[DIR]", type=FILE, required=False)
def command(folder: Path | None) -> None:
    """Catch a false "done", a tampered receipt and a cut-off log.

    A small SQLite shop really makes one refund and silently drops another. The files stay in
    DIR, which must be new or empty. The default is counterfoil-demo.
    """
    folder = folder or _unused_folder()
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise CannotCheck(f"{folder}: it is not empty, and the demo overwrites nothing")
    act_out(folder)
    output.show(_prompt(f"cd {shlex.quote(str(folder))}"))
    with contextlib.chdir(folder):
        for story, arguments, expected in _SCENES:
            output.show(f"\n{click.style(story, bold=True)}\n\n{_prompt(f'counterfoil verify {arguments}')}")
            status = verify.command.main(arguments.split(), "counterfoil verify", standalone_mode=False)
            output.show(f"(exit {status})\n")
            if status != expected:
                raise CannotCheck(f"the demo expected exit {expected} here, and got {status}")
    output.show(f"\n{click.style('In short', bold=True)}\n{_RECAP}")
    output.show(f"\nThe keys, receipts, log and database are in {folder}. Edit one, and verify again.\n")


def _unused_folder() -> Path:
    names = itertools.chain(["counterfoil-demo"], (f"counterfoil-demo-{n}" for n in itertools.count(2)))
    return next(Path(name) for name in names if not Path(name).exists())


def _prompt(line: str) -> str:
    return click.style(f"$ {line}", fg="cyan") + "\n"
