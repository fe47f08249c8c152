"""What holds of every format's chain."""

from itertools import permutations

import pytest

from tests.signed.makers import (
    TIME,
    acta,
    aer1_entry,
    aerf,
    agt,
    chain_of,
    check,
    entry,
    faults,
    lines,
    messages,
    obsigna,
    sahu,
)
from tests.support import codes

SIGNED = [obsigna, acta, aerf, sahu, agt]
ALL = [*SIGNED, aer1_entry]


def other(make, before, **details):
    """A second receipt at the place after `before`."""
    return make(before, **({"status": "failure"} if make is obsigna else {"step": 9}), **details)


@pytest.mark.parametrize("make", ALL)
def test_a_chain_holds_in_one_file_or_in_many_in_any_order(make):
    chain = chain_of(make)
    assert faults(check(chain)) == [None] * 3
    for files in permutations(chain):
        report = check(*files)
        assert faults(report) == [None] * 3
        assert [source.records for source in report.inputs] == [1, 1, 1]


@pytest.mark.parametrize("make", ALL)
def test_a_missing_file_rejects_the_rest_unless_an_excerpt_is_meant(make):
    first, _, third = chain_of(make)
    for files in [(first, third), (third, first)]:
        report = check(*files)
        assert (codes(report), report.exit_code) == ({"chain_gap"}, 3)
        assert faults(check(*files, partial=True)) == [None, None]


@pytest.mark.parametrize("make", ALL)
def test_a_line_taken_out_is_found(make):
    first, _, third = chain_of(make)
    assert set(faults(check([first, third]))) in ({"chain_gap"}, {"chain_broken"})


@pytest.mark.parametrize("make", ALL)
def test_two_histories_in_two_files_are_a_fork(make):
    first, second, _ = chain_of(make)
    for files in permutations([first, second, other(make, first)]):
        assert faults(check(*files, partial=True)) == ["chain_fork"] * 3


@pytest.mark.parametrize("make", ALL)
def test_copies_count_once(make):
    chain = chain_of(make)
    report = check(chain, chain[:2], chain)
    assert set(faults(report)) == {None}
    assert report.summary.records == 3


@pytest.mark.parametrize("make", SIGNED)
def test_a_forgery_beside_a_chain_does_not_spoil_it(make):
    chain = chain_of(make)
    report = check(chain, other(make, chain[0], by="stranger"))
    assert [source.authenticity == "valid" for source in report.inputs] == [True, False]


@pytest.mark.parametrize("make", SIGNED)
@pytest.mark.parametrize(
    ("limit", "code"), [({"revoked": True}, "revoked_key"), ({"not_after": TIME}, "outside_validity")]
)
def test_the_trust_entrys_limits_apply(make, limit, code):
    assert faults(check(chain_of(make), trusted=[entry("agent", **limit)])) == [code] * 3


@pytest.mark.parametrize("make", [aerf, sahu, agt])
def test_an_id_may_not_be_used_twice(make):
    first = make()
    report = check(first, make(first))
    assert faults(report) == ["chain_broken"] * 2
    assert "twice" in messages(report)


@pytest.mark.parametrize("make", [acta, sahu, agt])
def test_the_lines_of_a_log_may_not_be_reordered(make):
    first, second, third = chain_of(make)
    assert faults(check([first, third, second], partial=True)) == ["chain_broken"] * 3


def test_a_long_chain_in_reverse_order_needs_no_recursion():
    chain = chain_of(agt, 1500)
    report = check(*(lines(chain[start : start + 5]) for start in range(1495, -1, -5)), require="authentic")
    assert (report.exit_code, report.summary.records) == (0, 1500)


def test_a_map_applies_to_records_that_were_made_after_every_file_was_read():
    report = check(*reversed(chain_of(obsigna, 2)), map={"input": [{"path": "file-1.json", "task": "mail"}]})
    assert [(task.task_id, task.state) for task in report.tasks] == [("act-1", "claimed"), ("mail", "claimed")]
    assert [record.input for record in report.records] == ["file-1.json", "file-2.json"]
