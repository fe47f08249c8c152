"""Receipts that travel inside other formats are checked exactly as loose ones are."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from counterfoil import Issuer
from counterfoil.bridge.tokens import find_receipts
from tests.harness import samples
from tests.harness.samples import lines, mcp_call, mcp_result, otlp, read, sample, tool_span
from tests.support import REFUND, at, codes, key_of, say, states

KEY = "counterfoil/receipt"
RECEIPT = say("shop", "confirm", effect=REFUND)
TOKEN = RECEIPT.token


def as_property(token):
    return samples.junit(samples.case(inner=f'<properties><property name="{KEY}" value="{token}"/></properties>'))


UNDER_OUR_KEY = {
    "mcp": lambda token: lines(mcp_call(), mcp_result(meta={KEY: token})),
    "mcp result": lambda token: {"content": [], "is_error": False, "meta": {KEY: token}},
    "a2a artifact": lambda token: samples.a2a_task(artifacts=[{"metadata": {KEY: token}}]),
    "a2a task": lambda token: samples.a2a_task(metadata={KEY: [token]}),
    "inspect store": lambda token: samples.inspect_json(sample(store={KEY: [token]})),
    "inspect event": lambda token: samples.inspect_json(sample(events=[{"event": "info", "data": {KEY: token}}])),
    "junit": as_property,
    "otel tool": lambda token: otlp(tool_span(attributes={KEY: token})),
    "otel other span": lambda token: otlp(samples.span("s1", None, {KEY: [token]})),
    "autogen JSON text": lambda token: samples.autogen(json.dumps({KEY: token})),
}
IN_A_TOOL_RESULT = {
    "mcp text": lambda text: lines(mcp_call(), mcp_result(text=text)),
    "inspect tool": lambda text: samples.inspect_json(sample(events=[{"event": "tool", "result": text}])),
    "inspect message": lambda text: samples.inspect_json(sample(messages=[{"role": "tool", "content": text}])),
    "agentdojo": lambda text: samples.agentdojo(messages=[{"role": "tool", "content": text}]),
    "tau-bench": lambda text: [samples.tau1(traj=[{"role": "tool", "content": text}])],
    "autogen": samples.autogen,
    "otel result": lambda text: otlp(tool_span(attributes={"gen_ai.tool.call.result": text})),
}
CARRIERS = UNDER_OUR_KEY | IN_A_TOOL_RESULT


def found(value):
    return [item.raw.decode() for item in find_receipts(value, 1)]


@pytest.mark.parametrize("name", CARRIERS)
def test_a_carried_receipt_confirms_only_if_a_trusted_key_signed_those_bytes(name):
    def judge(token):
        report = read(CARRIERS[name](token), accept_unsigned=False)
        return states(report)["refund"] == "confirmed", codes(report) - {"unsigned_evidence"}

    header, _, signature = TOKEN.split(".")
    edited = ".".join([header, say("shop", "confirm", claim="edited").token.split(".")[1], signature])
    details = {"run_id": "run-1", "task_id": "refund", "target": "shop://1", "at": at(0)}
    stranger = Issuer("shop", key_of("stranger"), source="target_system").confirm(**details)
    agent = Issuer("agent", key_of("agent"), source="target_system").confirm(**details)
    assert judge(TOKEN) == (True, set())
    assert judge(edited) == (False, {"bad_signature"})
    assert judge(stranger.token) == (False, {"unknown_key"})
    assert judge(agent.token) == (False, {"source_not_allowed"})


@pytest.mark.parametrize("name", UNDER_OUR_KEY)
@pytest.mark.parametrize("token", [TOKEN[:200], "re_81"], ids=["cut", "other"])
def test_what_stands_under_our_key_must_be_a_receipt(name, token):
    report = read(UNDER_OUR_KEY[name](token))
    assert (report.exit_code, "malformed" in codes(report)) == (3, True)


@pytest.mark.parametrize("name", IN_A_TOOL_RESULT)
def test_a_tool_may_return_a_receipt_as_json_but_not_an_unsigned_one(name):
    signed = RECEIPT.to_dict()
    unsigned = {member: value for member, value in signed.items() if member != "signature"}
    assert states(read(IN_A_TOOL_RESULT[name](json.dumps({"ok": True, "receipt": signed}))))["refund"] == "confirmed"
    assert "refund" not in states(read(IN_A_TOOL_RESULT[name](json.dumps(unsigned))))


def test_a_carried_receipt_with_no_trusted_key_checks_nothing():
    report = read(as_property(TOKEN), trust={"issuer": []})
    assert (report.exit_code, "no_keys" in codes(report)) == (2, True)


@given(st.text("ey_-.nA \\'\n"), st.text("ey_-.nA \\'\n"))
def test_a_token_is_found_whatever_text_touches_it(before, after):
    assert found(before + TOKEN + after) == [TOKEN]


def test_each_receipt_is_found_once_and_other_tokens_are_left_alone():
    jwt = "eyJhbGciOiJFZERTQSIsInR5cCI6IkpXVCJ9." + TOKEN.partition(".")[2]
    second = say("agent", "claim").token
    assert found([TOKEN, jwt, {"Counterfoil-Receipt": f"{TOKEN}, {second}"}]) == [TOKEN, second]
