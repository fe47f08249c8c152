"""The service's front page, in a real browser, against a real server."""

import pytest

from tests.html import runs
from tests.html.runs import HOSTILE_SHOWN
from tests.service.support import serving
from tests.support import say, write_trust


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    with serving(write_trust(tmp_path_factory.mktemp("trust")), "--max-bytes", 100_000) as running:
        yield running


def upload(page, data, name="run.jsonl"):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose files").click()
    chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": data})


def press_verify(page):
    page.get_by_role("button", name="Verify").click()
    return page.locator("#result h1, #refusal:visible p")


def test_a_good_a_false_and_a_tampered_run(page, server, expect):
    page.goto(server.url)
    for data, headline, state in [
        (runs.honest(), "Requirement met", "confirmed"),
        (runs.false(), "Requirement not met", "claimed"),
        (runs.tampered(), "Evidence rejected", "attempted"),
    ]:
        upload(page, data)
        expect(press_verify(page)).to_have_text(headline)
        expect(page.locator("td.state-column")).to_have_text(state)
        expect(page.locator(".event")).to_have_count(data.count(b"\n"))
        page.get_by_role("button", name="Clear").click()
        expect(page.locator("#report")).to_have_count(0)


def test_a_verdict_goes_when_its_inputs_change(page, server, expect):
    page.goto(server.url)
    page.fill("textarea", say("shop", "confirm").token)
    expect(press_verify(page)).to_have_text("Requirement met")
    upload(page, say("reader", "fail").to_json())
    expect(page.locator("#report")).to_have_count(0)
    expect(press_verify(page)).to_have_text("Requirement not met")
    page.get_by_role("button", name="Remove run.jsonl").click()
    expect(press_verify(page)).to_have_text("Requirement met")


def test_a_dropped_folder_keeps_its_paths(page, server, expect, tmp_path):
    (tmp_path / "run" / "shop").mkdir(parents=True)
    (tmp_path / "run" / "claim.jsonl").write_bytes(runs.false())
    (tmp_path / "run" / "shop" / "all.jsonl").write_bytes(runs.honest())
    page.goto(server.url)
    session, data = page.context.new_cdp_session(page), {"items": [], "files": [str(tmp_path / "run")]}
    for kind in ("dragEnter", "dragOver", "drop"):
        event = {"type": kind, "x": 300, "y": 220, "data": {**data, "dragOperationsMask": 1}}
        session.send("Input.dispatchDragEvent", event)
    expect(page.locator("#files code")).to_have_text(["run/claim.jsonl", "run/shop/all.jsonl"])
    expect(press_verify(page)).to_have_text("Requirement met")
    expect(page.locator("#inputs td code")).to_have_text(["run/claim.jsonl", "run/shop/all.jsonl"])


def test_a_contract_and_options_are_sent(page, server, expect):
    page.goto(server.url)
    upload(page, say("shop", "confirm").body)
    page.click("form summary")
    page.check("[name=accept_unsigned]")
    expect(press_verify(page)).to_have_text("Requirement met")
    contract = {"name": "c.toml", "mimeType": "text/plain", "buffer": b'[[task]]\nid = "other"'}
    page.set_input_files("[name=contract]", contract)
    expect(press_verify(page)).to_have_text("Requirement not met")
    page.fill("[name=at]", "yesterday")
    expect(press_verify(page)).to_contain_text("'yesterday' is not a time")


def test_what_cannot_be_checked_is_explained(page, server, expect):
    page.goto(server.url)
    expect(press_verify(page)).to_have_text("Choose a file, or paste a receipt, first")
    upload(page, b"a shopping list")
    expect(press_verify(page)).to_have_text("Could not check")
    expect(page.locator("#findings")).to_contain_text("of no format that Counterfoil reads")
    upload(page, b" " * 100_001)
    expect(press_verify(page)).to_contain_text("this server takes 100,000")


def test_hostile_names_stay_text(page, server, expect):
    page.goto(server.url)
    upload(page, runs.hostile(), "<img src=x onerror=alert(1)>\x1b\u202e.json")
    expect(press_verify(page)).to_have_text("Evidence rejected")
    for selector in ("#files code", "#inputs td code"):
        assert page.text_content(selector) == "<img src=x onerror=alert(1)>\\x1b\\u202e.json"
    assert (page.text_content(".opener"), page.locator("img").count()) == (HOSTILE_SHOWN, 0)


def test_the_report_can_be_saved_and_opened_alone(page, server, expect, inaccessible, tmp_path):
    page.goto(server.url)
    page.click("form summary")
    upload(page, runs.honest())
    expect(press_verify(page)).to_be_focused()
    assert inaccessible() == []
    with page.expect_download() as download:
        page.get_by_role("link", name="Save this report").click()
    download.value.save_as(tmp_path / "saved.html")
    page.goto((tmp_path / "saved.html").as_uri())
    expect(page.locator(".event")).to_have_count(3)


def test_it_asks_for_the_servers_token(page, expect, tmp_path):
    with serving(write_trust(tmp_path), env={"COUNTERFOIL_TOKEN": "s3cret"}) as server:
        page.goto(server.url)
        upload(page, runs.honest())
        for token, answer in (("wrong", "That is not this server's token"), ("s3cret", "Requirement met")):
            page.get_by_label("Token", exact=True).fill(token)
            expect(press_verify(page)).to_have_text(answer)
