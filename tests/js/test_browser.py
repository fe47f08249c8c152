"""The JavaScript library, unbundled, in Chromium."""

import json
import threading
from collections.abc import Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

RUN_CASES = """async (paths) => {
    const { runCases } = await import("/js/test/browser.js");
    return runCases(new URL("/vectors/", location).href, paths);
}"""


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        """A line for each file would bury a failure."""


@pytest.fixture
def site(root: Path, tmp_path: Path) -> Iterator[str]:
    """Browsers offer WebCrypto only in a secure context, and loopback is one."""
    for name in ("js", "vectors"):
        (tmp_path / name).symlink_to(root / name)
    handler = partial(QuietHandler, directory=str(tmp_path))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_every_case_passes_in_chromium(root: Path, site: str) -> None:
    api = pytest.importorskip("playwright.sync_api")
    vectors = root / "vectors"
    paths = sorted(path.relative_to(vectors).as_posix() for path in vectors.rglob("*") if path.is_file())
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path="/usr/bin/chromium")
        page = browser.new_page()
        page.goto(site, timeout=120_000)
        differences = page.evaluate(RUN_CASES, paths)
        browser.close()

    cases = json.loads((vectors / "manifest.json").read_text(encoding="utf-8"))["cases"]
    assert differences == {case["name"]: [] for case in cases if case["level"] != "bridge"}
