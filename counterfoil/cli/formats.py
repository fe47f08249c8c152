"""`counterfoil formats`."""

import json
from typing import Any

import click

from counterfoil.bridge import plugins, registry
from counterfoil.bridge.format import Format
from counterfoil.cli.output import show, warn, write
from counterfoil.report.words import visible
from counterfoil.schema.errors import CannotCheck

# The members of a description, each with its heading.
HEADINGS = {
    "signer": "Who signs",
    "proves": "The most it can prove",
    "run": "Run",
    "task": "Task",
    "agent": "Agent",
    "claim": "Claim",
    "issuer": "Issuer",
    "reference": "Reference",
}

_RECEIPTS = {
    "name": "counterfoil",
    "title": "Counterfoil receipts, as JSON, tokens or CBOR",
    "package": "counterfoil",
    "signer": "any issuer",
    "proves": "a system, an observer, an evaluator or a witness confirmed the effect",
    "run": "`transition.run_id`",
    "task": "`task_id`",
    "agent": "`agent_id`",
    "claim": "testimony that says `claimed` or `confirmed`",
    "issuer": "`issuer`",
    "reference": "`target_reference`",
}
_ANCHORS = {
    "counterfoil-bundle": ("Counterfoil log bundle", "and none of the log or run was left out"),
    "tlog-proof": ("One receipt with a C2SP inclusion proof", "and it is in the log"),
}


def built_in() -> list[dict[str, Any]]:
    """A description of each format that needs no other package, ours first."""
    signer = "the issuers, the log and its cosigners"
    anchors = [
        {**_RECEIPTS, "name": name, "title": title, "signer": signer, "proves": f"what a receipt proves, {more}"}
        for name, (title, more) in _ANCHORS.items()
    ]
    return [_RECEIPTS, *anchors, *(_describe(bridge, "counterfoil") for bridge in registry.formats().values())]


def _describe(bridge: Format, package: str) -> dict[str, Any]:
    members = {member: str(getattr(bridge, member)) for member in HEADINGS}
    return {"name": bridge.name, "title": str(bridge.title), "package": package, **members}


@click.command("formats")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print every detail as JSON.")
def command(names: tuple[str, ...], as_json: bool) -> None:
    """List the formats that are read, and the most that each can prove.

    With a NAME, also show who signs it and where its run, task, agent and claim come from.
    """
    installed = plugins.installed()
    rows = built_in() + [_describe(bridge, installed.packages[name]) for name, bridge in installed.formats.items()]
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
