"""The normative files that ship with the package: the schemas and the test vectors."""

from pathlib import Path
from typing import Literal

SCHEMAS = (
    "receipt.schema.json",
    "trust.schema.json",
    "contract.schema.json",
    "report.schema.json",
    "receipt.cddl",
)


def data_folder(name: Literal["schema", "vectors"]) -> Path:
    """Inside the package when it is installed from a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parent.parent
    shipped = package / "_data" / name
    return shipped if shipped.is_dir() else package.parent / name


def read_schema(name: str) -> bytes:
    """Raises KeyError for a name that is not in `SCHEMAS`."""
    if name not in SCHEMAS:
        raise KeyError(name)
    return (data_folder("schema") / name).read_bytes()
