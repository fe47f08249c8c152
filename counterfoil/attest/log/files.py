"""Files that are replaced whole, and survive a crash."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from counterfoil.schema import limits
from counterfoil.schema.errors import CannotCheck


def read_if_present(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            return file.read(limits.ITEM_BYTES)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise CannotCheck(f"{path}: cannot read it: {error.strerror}") from None


def replace_file(path: Path, data: bytes) -> None:
    """The caller holds a lock, so the draft can have a fixed name, and a crash leaves at most one behind."""
    draft = path.with_name(f".{path.name}.part")
    try:
        draft.unlink(missing_ok=True)
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
        _sync_folder(path.parent)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise CannotCheck(f"{path}: cannot write it: {error.strerror}") from None


def make_folder(path: Path) -> None:
    try:
        if not path.is_dir():
            make_folder(path.parent)
            path.mkdir(exist_ok=True)
            _sync_folder(path.parent)
    except OSError as error:
        raise CannotCheck(f"{path}: cannot make this folder: {error.strerror}") from None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """One process at a time. Windows cannot lock a folder."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    with _opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _sync_folder(folder: Path) -> None:
    if sys.platform != "win32":
        with _opened(folder) as descriptor:
            os.fsync(descriptor)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
