import json
import socket
from base64 import b64encode

import pytest

from counterfoil import observe
from tests.observe.support import READER, TASK, attempt_at, attempt_with, reason, result, verdict
from tests.support import REFUND

BODY = json.dumps({**REFUND.params, "client_secret": "secret"}).encode()


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [
        (200, BODY, "passed"),
        (200, b"[%b]" % BODY, "passed"),
        (200, b"[%b, %b]" % (BODY, BODY), "failed"),
        (200, b"[]", "failed"),
        (200, b"{}", "failed"),
        (200, b'"ok"', "failed"),
        (200, b'{"error": "no such refund"}', "failed"),
        (404, BODY, "failed"),
        (410, b"{}", "failed"),
        (404, b"<html>No such upstream</html>", "unknown"),
        (404, b"", "unknown"),
        (200, b"<html>Sign in</html>", "unknown"),
        (200, b"", "unknown"),
        (200, b'{"amount": "1",' + BODY[1:], "unknown"),
        *((status, BODY, "unknown") for status in (202, 401, 403, 429, 500, 503)),
    ],
)
def test_a_status_alone_never_confirms(server, status, body, expected):
    server.answer = (status, body, {})
    receipt = observe.http(READER, f"{server.url}/refunds/A-1", expect=REFUND.params)(**TASK)
    assert result(receipt) == expected
    assert b"secret" not in receipt.to_json()


@pytest.mark.parametrize("expect", [None, {}])
def test_something_must_be_expected(server, expect):
    with pytest.raises(ValueError, match="nothing is expected"):
        observe.http(READER, server.url, expect=expect)(**TASK)


def test_credentials_reach_the_server_and_not_the_receipt(server):
    server.answer = (200, BODY, {})
    url = server.url.replace("//", "//ann:se%40cret@") + "/refunds?api_key=secret#secret"
    receipt = observe.http(READER, url, expect=REFUND.params, headers={"X-Token": "secret"})(**TASK)
    [(path, headers)] = server.requests
    assert (path, headers["X-Token"]) == ("/refunds?api_key=secret", "secret")
    assert headers["Authorization"] == "Basic " + b64encode(b"ann:se@cret").decode()
    assert result(receipt) == "passed" and receipt.target.startswith(f"{server.url}/refunds#")
    assert b"cret" not in receipt.to_json()


def test_a_redirect_is_not_followed(server):
    server.answer = (302, BODY, {"Location": f"{server.url}/elsewhere"})
    assert reason(observe.http(READER, server.url, expect=REFUND.params)(**TASK)).endswith("answered 302")
    assert len(server.requests) == 1


def test_an_answer_that_is_cut_off_is_unknown(server):
    server.answer = (200, BODY, {"Content-Length": 9999})
    assert result(observe.http(READER, server.url, expect=REFUND.params)(**TASK)) == "unknown"


@pytest.mark.parametrize("listens", [False, True])
def test_a_dead_or_silent_server_is_unknown_however_old_the_attempt(listens, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert result(observe.http(READER, url, action="refund", settle=0, timeout=0.1)(attempt_at())) == "unknown"


def test_an_attempt_fills_one_segment_of_the_url(server):
    server.answer = (200, BODY, {})
    observer, attempt = observe.http(READER, server.url + "/refunds/{order}", action="refund"), attempt_at()
    assert verdict(attempt, observer(attempt)) == "confirmed"
    for order in ("../x?y", ".."):
        assert result(observer(attempt_with("refund", order=order))) == "unknown"
    assert [path for path, _ in server.requests] == ["/refunds/A-1", "/refunds/..%2Fx%3Fy"]


@pytest.mark.parametrize("url", ["file:///secret", "shop/secret", "http://secret:x/", "https://{host}/secret"])
def test_an_unusable_url_is_refused_and_not_quoted(url):
    with pytest.raises(ValueError, match="URL") as caught:
        observe.http(READER, url, expect=REFUND.params)
    assert "secret" not in str(caught.value)
