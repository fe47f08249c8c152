"""Deliveries are signed by the senders' own libraries, where there is one."""

import hmac
import json
import time
from base64 import b64encode
from datetime import UTC, datetime

import pytest

from counterfoil import Rejected, observe
from tests.observe.support import READER, TASK, attempt_at, attempt_with, verdict
from tests.support import REFUND, key_of

SECRET = "whsec_" + b64encode(b"the sender's secret, 24b").decode()
OTHER = "whsec_" + b64encode(b"somebody else's secret..").decode()
EVENT = {"id": "evt_1", "type": "refund.done", "data": {"object": {**REFUND.params, "card": "card-secret"}}}
BODY = json.dumps(EVENT).encode()
PATHS = {"order": "data.object.order", "amount": "data.object.amount"}
SCHEMES = ["standard", "stripe", "github"]


def deliver(scheme, body=BODY, secret=SECRET, age=0):
    now = int(time.time()) - age
    if scheme == "standard":
        sender = pytest.importorskip("standardwebhooks").Webhook(secret)
        signature = sender.sign("msg_1", datetime.fromtimestamp(now, UTC), body.decode())
        return {"Webhook-Id": "msg_1", "Webhook-Timestamp": str(now), "Webhook-Signature": signature}
    if scheme == "stripe":
        signature = pytest.importorskip("stripe").WebhookSignature._compute_signature(f"{now}.{body.decode()}", secret)
        return {"Stripe-Signature": f"t={now},v1={signature}"}
    return {"X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()}


def hook(scheme, **options):
    usual = {"secret": SECRET, "action": "refund", "expect": {"type": "refund.done"}, "paths": PATHS}
    return observe.Webhook(READER, scheme, **{**usual, **options})


def refusal(scheme, body, headers, **options):
    with pytest.raises(Rejected) as caught:
        hook(scheme, **options)(body, headers, **TASK)
    return caught.value.code


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_genuine_event_confirms_and_a_redelivery_is_no_duplicate(scheme):
    attempt = attempt_at()
    first, again = (hook(scheme)(BODY, {**deliver(scheme), "X-GitHub-Delivery": n}, attempt) for n in "12")
    assert first.effect.params == {"type": "refund.done", **REFUND.params}
    assert b"secret" not in first.to_json()
    assert verdict(attempt, first, again) == "confirmed"


def test_two_events_for_one_refund_are_a_duplicate():
    bodies = [BODY, BODY.replace(b"evt_1", b"evt_2")]
    assert verdict(*(hook("stripe", fields=["order"])(b, deliver("stripe", b), **TASK) for b in bodies)) == "disputed"


@pytest.mark.parametrize("scheme", SCHEMES)
def test_forgeries_are_rejected(scheme):
    headers = deliver(scheme)
    assert refusal(scheme, BODY.replace(b"12.50", b"99.00"), headers) == "bad_signature"
    assert refusal(scheme, BODY, deliver(scheme, secret=OTHER)) == "bad_signature"
    assert refusal(scheme, BODY, {}) == "malformed"
    assert refusal(scheme, b"[]", deliver(scheme, b"[]")) == "malformed"
    for name, value in headers.items():
        assert refusal(scheme, BODY, {**headers, name: value.replace("1", "2") + "0"}) == "bad_signature"
        assert refusal(scheme, BODY, {**headers, name: "é"}) == "malformed"


@pytest.mark.parametrize("scheme", ["standard", "stripe"])
@pytest.mark.parametrize("age", [3600, -3600])
def test_a_stale_delivery_is_rejected(scheme, age):
    assert refusal(scheme, BODY, deliver(scheme, age=age)) == "outside_validity"
    assert hook(scheme, tolerance=7200)(BODY, deliver(scheme, age=age), **TASK).state == "confirmed"


@pytest.mark.parametrize("scheme", SCHEMES)
def test_another_event_or_order_gives_no_receipt(scheme):
    failed = BODY.replace(b"refund.done", b"refund.failed")
    assert hook(scheme)(failed, deliver(scheme, failed), attempt_at()) is None
    assert hook(scheme)(BODY, deliver(scheme), attempt_with("refund", order="A-2")) is None


def test_either_signature_counts_while_a_secret_is_changed():
    headers = deliver("standard")
    headers["Webhook-Signature"] = "v1,AAAA " + headers["Webhook-Signature"]
    assert hook("standard")(BODY, headers, **TASK).state == "confirmed"
    stripe = deliver("stripe")["Stripe-Signature"]
    assert hook("stripe")(BODY, {"stripe-signature": stripe.replace(",", ",v1=00,")}, **TASK).state == "confirmed"
    assert refusal("stripe", BODY, {"stripe-signature": stripe.replace("v1=", "v0=")}) == "bad_signature"


def test_an_ed25519_sender():
    key, now = key_of("sender"), str(int(time.time()))
    signature = b64encode(key.sign(f"msg_1.{now}.".encode() + BODY)).decode()
    headers = {"webhook-id": "msg_1", "webhook-timestamp": now, "webhook-signature": f"v1a,{signature}"}
    public = b64encode(key.public_key.raw).decode()
    assert hook("standard", secret=f"whpk_{public}")(BODY, headers, **TASK).state == "confirmed"
    assert refusal("standard", BODY + b" ", headers, secret=f"whpk_{public}") == "bad_signature"
    as_shared_secret = deliver("standard", secret=f"whsec_{public}")
    assert refusal("standard", BODY, as_shared_secret, secret=f"whpk_{public}") == "bad_signature"


@pytest.mark.parametrize("options", [{"secret": ""}, {"secret": "whsec_"}, {"secret": "whsec_!"}, {"expect": {}}])
def test_an_empty_secret_or_expectation_is_refused(options):
    with pytest.raises(ValueError, match=r"secret|expect"):
        hook("standard", **options)
