"""`counterfoil formats`."""

import json
from typing import Any

import click

from counterfoil.bridge import plugins
from counterfoil.bridge.catalogue import HEADINGS, descriptions
from counterfoil.cli.output import show, warn, write
from counterfoil.report.words import visible
from counterfoil.schema.errors import CannotCheck


@click.command("formats")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print every detail as JSON.")
def command(names: tuple[str, ...], as_json: bool) -> None:
    """List the formats that are read, and the most that each can prove.

    With a NAME, also show who signs it and where its run, task, agent and claim come from.
    """
    installed, rows = plugins.installed(), descriptions()
    known = {row["name"]: row for row in rows}
    for name in names:
        if name not in known:
            raise CannotCheck(installed.broken.get(name) or f"there is no format {name!r}; see `counterfoil formats`")
    chosen = [known[name] for name in names] or rows
    if as_json:
        write([json.dumps({"formats": chosen}, indent=2).encode(), b"\n"])
    else:
        show("\n".join(map(_in_full, chosen)) if names else _in_brief(chosen))
    for message in installed.broken.values():
        warn(message)


def _in_brief(rows: list[dict[str, Any]]) -> str:
    width = max(len(row["name"]) for row in rows) + 2
    lines = [
        f"{click.style(visible(row['name']).ljust(width), bold=True)}{_title(row)}\n"
        f"{'':{width}}{click.style('at most: ' + visible(row['proves']), dim=True)}\n"
        for row in rows
    ]
    return "".join(lines) + "\n`counterfoil formats NAME` says more. For a format of your own, use --format FILE.\n"


def _in_full(row: dict[str, Any]) -> str:
    width = max(map(len, HEADINGS.values())) + 2
    lines = [f"  {heading:{width}}{visible(row[member])}\n" for member, heading in HEADINGS.items()]
    return f"{click.style(visible(row['name']), bold=True)}: {_title(row)}\n" + "".join(lines)


def _title(row: dict[str, Any]) -> str:
    return visible(row["title"] + ("" if row["package"] == "counterfoil" else f" (from {row['package']})"))
