"""The files that `verify` writes besides its output: --html and --junit."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import click

from counterfoil.cli import output
from counterfoil.schema.errors import CannotCheck, CounterfoilError
from counterfoil.verify.report import Report


class ReportFile(NamedTuple):
    flag: str
    path: Path
    mark: bytes  # shows that a file is an earlier one of ours
    render: Callable[[Report], bytes]
    render_failure: Callable[[str], bytes]


def plan(html_path: Path | None, junit_path: Path | None, inputs: Sequence[str]) -> list[ReportFile]:
    """Raises a usage error for a path that would destroy or pollute evidence."""
    files = []
    if html_path:
        from counterfoil.report import html, html_page

        files.append(ReportFile("--html", html_path, html_page.MARK, html.render_html, html.render_html_failure))
    if junit_path:
        from counterfoil.report import junit

        _require_outside(junit_path, inputs)
        files.append(ReportFile("--junit", junit_path, junit.MARK, junit.render_junit, junit.render_junit_failure))
    if html_path and junit_path and html_path.resolve() == junit_path.resolve():
        raise click.UsageError("--html and --junit name the same file")
    for file in files:
        _require_replaceable(file)
    return files


@contextmanager
def never_stale(files: Sequence[ReportFile]) -> Iterator[None]:
    """If the command fails, each file says so. Otherwise CI would show the last run's passes."""
    try:
        yield
    except BaseException as error:
        is_explained = isinstance(error, CounterfoilError | click.ClickException)
        message = str(error) if is_explained else f"the command stopped with {type(error).__name__}"
        for file in files:
            with suppress(CannotCheck, OSError):
                output.write([file.render_failure(message)], file.path)
        raise


def _require_replaceable(file: ReportFile) -> None:
    """`verify --junit results/*.xml` would otherwise write over the first of its inputs."""
    if str(file.path) != "-" and file.path.is_file():
        with file.path.open("rb") as stream:
            head = stream.read(200)
        if head.strip() and file.mark not in head:
            message = f"{file.path} exists and is not an earlier report, so it was left alone; give another name"
            raise click.BadParameter(message, param_hint=file.flag)


def _require_outside(path: Path, inputs: Sequence[str]) -> None:
    for given in inputs:
        if "-" not in (given, str(path)) and given and path.resolve().is_relative_to(Path(given).resolve()):
            message = f"{path} is within the input {given}, so the next check would read it as evidence"
            raise click.BadParameter(message, param_hint="--junit")
