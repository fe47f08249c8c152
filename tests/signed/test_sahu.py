import codecs
import json

import pytest

from tests.signed.makers import chain_of, check, faults, lines, messages, sahu, sahu_head
from tests.support import states


@pytest.mark.parametrize(
    ("members", "outcome", "tasks"),
    [
        ({}, "success", {"step-0": "claimed"}),
        ({"success": False}, "failure", {"step-0": "failed"}),
        ({"action_id": "kriya.pay.decision", "params": {"decision": "held"}}, "pending", {}),
        ({"action_id": "kriya.gate.send.denied"}, "denied", {}),
        ({"action_id": "kriya.gate.deploy.approved", "params": None}, "none", {}),
        ({"action_id": "kriya.pay", "params": {"pay_id": "p", "result": "executed"}}, "success", {"p": "claimed"}),
        ({"action_id": "kriya.pay", "params": {"pay_id": "p", "result": "timed_out"}}, "failure", {"p": "failed"}),
    ],
)
def test_outcomes(members, outcome, tasks):
    report = check(sahu(**members))
    assert (faults(report), report.records[0].refs["outcome"], states(report)) == ([None], outcome, tasks)


def test_the_run_comes_only_from_signed_members():
    corr = {"kriya.corr": {"run_id": "run-1"}}
    assert [task.run_id for task in check(sahu(params=corr)).tasks] == ["run-1"]
    assert [task.run_id for task in check(sahu(unsigned=corr)).tasks] == [None]


def test_every_lines_key_is_pinned():
    first = sahu()
    assert faults(check([first, sahu(first, step=1, by="stranger")])) == [None, "unknown_key"]


def test_a_fraction_is_refused():
    assert "not an integer" in messages(check(sahu(params={"a": [1.5]})))


def test_an_unsigned_member_is_held_by_the_next_link_and_cannot_fork_the_chain():
    first = sahu(unsigned={"x": 1})
    log = [first, sahu(first, step=1, unsigned={"x": 1})]
    assert faults(check([log[0].replace(b'"x":1', b'"x":2'), log[1]])) == ["chain_broken"] * 2
    assert faults(check(log, [log[0], log[1].replace(b'"x":1', b'"x":2')])) == [None] * 4


def test_lines_are_hashed_as_stored():
    first = sahu() + b" "
    assert faults(check(codecs.BOM_UTF8 + lines([first, b"", sahu(first, step=1)]))) == [None] * 2
    report = check(lines(chain_of(sahu)).replace(b"\n", b"\r\n"))
    assert set(faults(report)) == {"chain_broken"}
    assert "CRLF" in messages(report)
    report = check(lines([json.dumps(json.loads(line)).encode() for line in chain_of(sahu)]))
    assert (set(faults(report)), "laid out again" in messages(report)) == ({"chain_broken"}, True)


@pytest.mark.parametrize(
    ("numbers", "code"),
    [((0, 1), None), ((0, 2), "chain_broken"), ((1, 2), "chain_broken"), ((0, None), "chain_broken")],
)
def test_numbering(numbers, code):
    start, then = ({} if seq is None else {"seq": seq} for seq in numbers)
    first = sahu(**start)
    assert faults(check([first, sahu(first, step=1, **then)])) == [code] * 2


def test_a_head_assertion_shows_a_lost_tail():
    log = chain_of(sahu)
    head = sahu_head(log)
    assert set(faults(check(head, log[2:], log[:2]))) == {None}
    assert set(faults(check(log[:2]))) == {None}
    report = check(log[:2], head)
    assert set(faults(report)) == {"chain_gap"}
    assert "covers 3 lines, and the log has 2" in messages(report)
    assert faults(check(head)) == ["chain_gap"]
    assert set(faults(check(log[:2], head, partial=True))) == {None}


def test_a_head_assertion_shows_a_changed_or_added_tail():
    log = chain_of(sahu)
    assert set(faults(check([*log[:2], sahu(log[1], step=9)], sahu_head(log)))) == {"chain_broken"}
    assert set(faults(check(log, sahu_head(log[:2])))) == {"chain_broken"}


@pytest.mark.parametrize("trusted", [["agent"], ["agent", "other"]])
def test_anothers_head_assertion_does_not_spoil_a_log(trusted):
    log = chain_of(sahu)
    report = check(log, sahu_head(log, by="other", count=9), trusted=trusted)
    assert [source.authenticity == "valid" for source in report.inputs] == [True, False]
