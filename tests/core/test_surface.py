"""What programs may rely on. A line may be added to tests/fixtures/surface.txt, and never taken away.

Every exported name, option, flag, route and code is listed there. A class's members are listed if the guides name them.
"""

import inspect
from importlib import import_module

import click

from counterfoil.api.verifier import Options
from counterfoil.attest.issuer import Details
from counterfoil.cli import counterfoil_command
from counterfoil.report.advice import ADVICE
from counterfoil.service import create_app
from tests.support import ROOT, TRUST

MODULES = ("counterfoil", *(f"counterfoil.{name}" for name in ("adapters", "bridge", "gate", "observe", "service")))
PROMISED = set((ROOT / "tests/fixtures/surface.txt").read_text().splitlines())


def exported():
    for module in map(import_module, MODULES):
        yield from ((f"{module.__name__}.{name}", getattr(module, name)) for name in module.__all__)


def signature(function):
    """The names and kinds of its parameters, with = after those that are optional."""
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return ""
    found = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    plain = [p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...) for p in found]
    return str(inspect.Signature(plain)).replace("=Ellipsis", "=")


def flags(command, path):
    yield from (f"{path} {flag}" for parameter in command.params for flag in parameter.opts if flag.startswith("-"))
    for name in command.list_commands(None) if isinstance(command, click.Group) else ():
        yield f"{path} {name}"
        yield from flags(command.get_command(None, name), f"{path} {name}")


def entry_points():
    yield from (path + signature(value) for path, value in exported())
    yield from (f"verify option {name}" for name in Options.__annotations__)
    yield from (f"receipt detail {name}" for name in Details.__annotations__)
    yield from flags(counterfoil_command, "$ counterfoil")
    for path, methods in create_app(TRUST).openapi()["paths"].items():
        yield from (f"{method.upper()} {path}" for method in methods)
    yield from (f"code {code}" for code in ADVICE)


def members():
    for path, value in exported():
        for name, member in inspect.getmembers(value) if inspect.isclass(value) else ():
            if (name == "__init__" and inspect.isfunction(member)) or not (
                name.startswith("_") or hasattr(Exception, name)
            ):
                yield f"{path}.{name}{signature(member)}"


def test_nothing_that_was_promised_is_gone():
    assert PROMISED - {*entry_points(), *members()} == set()


def test_nothing_becomes_public_by_accident():
    assert set(entry_points()) - PROMISED == set()
