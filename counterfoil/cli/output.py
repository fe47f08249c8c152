"""Writing results and messages."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click

from counterfoil.schema.errors import CannotCheck

_PROGRESS_AFTER_SECONDS = 0.5


def warn(message: str) -> None:
    from counterfoil.report.words import visible

    click.echo(f"counterfoil: {visible(message)}", err=True)


def show(text: str) -> None:
    """Print styled text. Colour is kept only on a terminal, and not if NO_COLOR is set."""
    click.echo(text, nl=False, color=False if os.environ.get("NO_COLOR") else None)


def write(chunks: Iterable[bytes], path: Path | None = None) -> None:
    """Write to standard output, or to a file that appears only once it is whole."""
    if path is None or str(path) == "-":
        sys.stdout.flush()
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()
        return
    is_device = path.exists() and not path.is_file()
    draft = path if is_device else path.resolve().with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with draft.open("wb") as file:
            file.writelines(chunks)
        if not is_device:
            draft.replace(path.resolve())
    except OSError as error:
        raise CannotCheck(f"{path}: cannot write it: {error.strerror}") from None
    finally:
        if not is_device and draft.exists():
            draft.unlink()


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None] | None]:
    """A callback of (done, total) that draws a bar on a terminal, once the work proves slow."""
    if not sys.stderr.isatty():
        yield None
        return
    started, bars = time.monotonic(), list[Any]()

    def advance(done: int, total: int) -> None:
        if not bars and time.monotonic() - started > _PROGRESS_AFTER_SECONDS:
            bars.append(stack.enter_context(click.progressbar(length=total, label=label, file=sys.stderr)))
        for bar in bars:
            bar.update(done - bar.pos)

    with ExitStack() as stack:
        yield advance
