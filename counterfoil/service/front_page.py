"""The page where a person drops files, and reads their report."""

from pathlib import Path

from counterfoil.report.html import STYLES_AND_SCRIPTS
from counterfoil.report.html_page import render_page

_ASSETS = Path(__file__).with_name("assets")


def render_front_page(*, needs_token: bool, max_bytes: int) -> bytes:
    """It has the report's own styles and script, so that it can show one in place."""
    assets = (*STYLES_AND_SCRIPTS, _ASSETS / "front.css", _ASSETS / "front.js")
    return render_page(_ASSETS / "front.html", assets, may_connect=True, needs_token=needs_token, max_bytes=max_bytes)
