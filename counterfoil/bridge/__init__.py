"""Bridges read other tools' formats into records. The verdict knows no format.

A bridge is one module with a `FORMAT`, named on one line of its family's `__init__.py`. A bridge in
another package names its `Format` in the entry point group `counterfoil.formats`, and needs only the
names in `__all__`. They are imported on first use, so that checking our own receipts loads no bridge.
"""

from typing import TYPE_CHECKING

from counterfoil.schema.lazy import lazy_exports

_HOMES = {"Document": "document", "Format": "format", "Reading": "reading", "Value": "document", "instant": "reading"}

__all__ = list(_HOMES)

if TYPE_CHECKING:
    from counterfoil.bridge.document import Document as Document
    from counterfoil.bridge.document import Value as Value
    from counterfoil.bridge.format import Format as Format
    from counterfoil.bridge.reading import Reading as Reading
    from counterfoil.bridge.reading import instant as instant
else:
    __getattr__ = lazy_exports(__name__, _HOMES)
