"""No failure that a log carries is lost, and no old or other pass covers for a task."""

import json

import pytest

from counterfoil import CannotCheck
from tests.harness import samples as s
from tests.harness.samples import a2a_task, lines, mcp_call, mcp_result, otlp, read, rpc, span, tool_span
from tests.support import REFUND, at, codes, issuer, say, states

PASS, FAILURE, CLAIM = say("shop", "confirm", 1), say("shop", "fail", 5), say("agent", "claim")
FAILED = {"counterfoil/receipt": FAILURE.token}
OLD = {"counterfoil/receipt": [CLAIM.token, PASS.token]}
ATTEMPT = say("agent", "attempt", key="k", effect=REFUND)
ANSWER = issuer("shop").confirm(ATTEMPT, target="shop://refunds/1", effect=REFUND, at=at(1))
SENT, RECEIVED = {"counterfoil/attempt": ATTEMPT.token}, {"counterfoil/receipt": ANSWER.token}
OTHER_ORDER = {**s.ARGUMENTS, "order": "A-2"}
SUMMED_UP = {"id": "m2", "source": "support", "type": "ToolCallSummaryMessage", "content": FAILURE.token}


@pytest.mark.parametrize(
    "file",
    [
        lines(mcp_call(1), rpc(1, error={"message": "no", "data": FAILED})),
        lines(mcp_call(1), {"jsonrpc": "2.0", "method": "notifications/progress", "params": {"_meta": FAILED}}),
        lines(mcp_call(1), rpc(2, method="tasks/get"), rpc(2, result={"_meta": FAILED})),
        lines(mcp_call(1), mcp_result(1, meta=FAILED)),
        lines(a2a_task(), rpc(1, error={"message": "no", "data": FAILED})),
        rpc(1, result={"task": a2a_task(), "metadata": FAILED}),
        otlp(span("s1", None, {"http.response.header.counterfoil-receipt": [FAILURE.token]})),
        otlp({**tool_span(), "status": {"code": 2, "message": f"refused: {FAILURE.token}"}}),
        {"messages": [s.autogen()["messages"][0], SUMMED_UP], "stop_reason": None},
        [s.tau1(0.0, info={"error": f"refused: {FAILURE.token}"})],
    ],
)
def test_a_failure_is_found_wherever_it_travels_and_is_listed_once(file):
    report = read(PASS.to_json(), file)
    assert states(report)["refund"] == "failed"
    assert [record.id for record in report.records].count(FAILURE.id) == 1


def test_a_server_may_declare_our_keys():
    declared = {"counterfoil/receipt": {"type": "string"}}
    opening = rpc(7, result={"capabilities": {"experimental": declared}}), rpc(8, result={"tools": [declared]})
    assert read(lines(*opening, mcp_call(1, meta=SENT), mcp_result(1, meta=RECEIVED))).ok


def test_one_attempt_stands_for_one_call_however_often_it_is_sent():
    def transcripts(second):
        spans = (
            tool_span(f"s{n}", {**SENT, **RECEIVED, "gen_ai.tool.call.arguments": json.dumps(arguments)})
            for n, arguments in enumerate((s.ARGUMENTS, second))
        )
        return otlp(*spans), lines(mcp_call(1, meta=SENT), mcp_result(1, meta=RECEIVED), mcp_call(2, second, meta=SENT))

    assert [read(file).exit_code for file in transcripts(s.ARGUMENTS)] == [0, 0]
    assert [read(file).exit_code for file in transcripts(OTHER_ORDER)] == [1, 1]


@pytest.mark.parametrize("members", [{"metadata": OLD}, {"history": [{"role": "user", "metadata": SENT | RECEIVED}]}])
def test_a2a_tasks_that_name_one_place_stay_apart(members):
    first, second = (a2a_task(id=id, **members) for id in ("t1", "t2"))
    for files in ([[first, second]], [first, second]):
        assert states(read(*files)) == {"refund": "confirmed", "t1": "claimed", "t2": "claimed"}
    assert not read([first, {**first, "contextId": "another"}]).ok
    assert read(first, first).ok


@pytest.mark.parametrize("state", ["failed", "working"])
def test_only_a_completed_a2a_task_follows_an_attached_claim(state):
    assert read(a2a_task(state, metadata=OLD)).exit_code == 1


def test_a_retry_with_an_attempt_of_its_own_is_the_same_task():
    refused = say("agent", "attempt", key="k", effect=REFUND, claim="The first try.")
    refusal = issuer("shop").fail(refused, target="shop://refunds/", at=at(0))
    sent = {"counterfoil/attempt": refused.token, "counterfoil/receipt": refusal.token}
    first = a2a_task("failed", id="t1", history=[{"role": "user", "metadata": sent}])
    second = a2a_task(id="t2", history=[{"role": "user", "metadata": SENT}], metadata=RECEIVED)
    assert states(read([first, second])) == {"refund": "confirmed"}


@pytest.mark.parametrize("row", [{}, {"agent": "coder"}])
@pytest.mark.parametrize("named", [{}, {"agent_id": "shop"}])
def test_a_map_does_not_hide_who_did_the_work(row, named):
    claim = {name: value for name, value in CLAIM.to_dict().items() if name not in ("signature", "issuer", "agent_id")}
    file = issuer("shop").sign(claim | named).to_json() + b"\n" + PASS.to_json()
    report = read(file, map={"input": [{"path": "*", "run": "r2", **row}]})
    assert (states(report), "self_confirmation" in codes(report)) == ({"refund": "attempted"}, True)


@pytest.mark.parametrize("listed", ["error_ids", "empty_patch_ids"])
def test_one_swe_bench_runs_pass_does_not_cover_for_another_runs_error(listed):
    files = s.swe_summary(["x"]), s.swe_summary(**{listed: ["x"]})
    with pytest.raises(CannotCheck, match="--map"):
        read(*files)
    apart = {"input": [{"path": f"file-{n}", "run": f"r{n}"} for n in (1, 2)]}
    assert [task.state for task in read(*files, map=apart).tasks] == ["confirmed", "attempted"]
    assert not read(*files, map={"input": [{"path": "*", "run": "one"}]}).ok


def test_shards_of_one_swe_bench_run_need_no_map():
    assert read(s.swe_summary(["x"], incomplete_ids=["y"]), s.swe_summary(["y"], incomplete_ids=["x"])).ok
