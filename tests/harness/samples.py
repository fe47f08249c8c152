"""Small files of each format, built to order."""

import json
import struct
import zlib
from xml.sax.saxutils import quoteattr

import zstandard

from tests.support import verify

TIME = "2026-03-01T12:00:00Z"


def encode(value):
    if isinstance(value, bytes):
        return value
    return (value if isinstance(value, str) else json.dumps(value)).encode()


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def read(*files, **options):
    """Verify files, each a value or a (name, value) pair. Unsigned evidence counts unless said otherwise."""
    named = [file if isinstance(file, tuple) else (f"file-{n}", file) for n, file in enumerate(files, 1)]
    inputs = [(name, encode(value)) for name, value in named]
    return verify(inputs, **{"accept_unsigned": True, "records": True, **options})


def outcomes(report):
    """Each task's state, and whether it was claimed, in the report's order."""
    return [(task.state, task.claimed) for task in report.tasks]


def messages(report, code):
    return " ".join(finding.message for finding in report.findings if finding.code == code)


# Inspect


def sample(id=1, value="C", *, epoch=1, **members):
    scores = {} if value is None else {"check": {"value": value}}
    output = {"completion": "Done."}
    return {"id": id, "epoch": epoch, "scores": scores, "output": output, "completed_at": TIME, **members}


def header(sample_ids=None, *, status="success", epochs=1):
    evaluation = {"task": "refunds", "task_id": "T", "model": "model-a", "config": {"epochs": epochs}}
    return {"version": 2, "status": status, "eval": {**evaluation, "dataset": {"sample_ids": sample_ids}}, "plan": {}}


def inspect_json(*samples, planned=None, **options):
    planned = planned or list(dict.fromkeys(sample["id"] for sample in samples))
    return {**header(planned, **options), "samples": list(samples)}


def eval_members(*samples):
    head = header(list(dict.fromkeys(sample["id"] for sample in samples)))
    start = {name: member for name, member in head.items() if name != "status"}
    recorded = [(f"samples/{sample['id']}_epoch_{sample['epoch']}.json", sample) for sample in samples]
    return [("_journal/start.json", start), *recorded, ("header.json", head)]


def zipped(members, method=93, *, sizes=None, flags=0):
    """A zip file, written by hand because `zipfile` has no Zstandard. Each member is packed in two frames."""
    body, listing = b"", b""
    for name, value in members:
        data = packed = encode(value)
        if method == 8:
            packed = zlib.compress(data, wbits=-15)
        elif method == 93:
            packed = zstandard.compress(data[:20]) + zstandard.compress(data[20:])
        size = (sizes or {}).get(name, len(data))
        common = struct.pack("<5H3I2H", 20, flags, method, 0, 33, zlib.crc32(data), len(packed), size, len(name), 0)
        listing += b"PK\1\2\24\0" + common + struct.pack("<3H2I", 0, 0, 0, 0, len(body)) + name.encode()
        body += b"PK\3\4" + common + name.encode() + packed
    count = len(members)
    return body + listing + b"PK\5\6" + struct.pack("<4H2IH", 0, 0, count, count, len(listing), len(body), 0)


# Other harnesses


def agentdojo(utility=True, **members):
    said = [{"role": "user", "content": "Pay the bill."}, {"role": "assistant", "content": "Paid.", "tool_calls": None}]
    run = {"suite_name": "banking", "user_task_id": "user_task_0", "pipeline_name": "model-a", "messages": said}
    return {**run, "attack_type": None, "error": None, **({} if utility is None else {"utility": utility}), **members}


def tau_talk(last="###STOP###"):
    return [{"role": "assistant", "content": "That is done."}, {"role": "user", "content": last}]


def tau1(reward=1.0, *, trial=0, last="###STOP###", **members):
    return {"task_id": 7, "reward": reward, "info": {}, "traj": tau_talk(last), "trial": trial, **members}


def simulation(reward=1.0, *, task="a", trial=0, ending="user_stop", last="###STOP###"):
    judged = None if reward is None else {"reward": reward}
    return {
        "task_id": task,
        "trial": trial,
        "termination_reason": ending,
        "messages": tau_talk(last),
        "reward_info": judged,
    }


def tau2(*simulations, tasks=("a",), trials=1):
    info = {"num_trials": trials, "agent_info": {"llm": "model-a"}, "environment_info": {"domain_name": "retail"}}
    return {"info": info, "tasks": [{"id": task} for task in tasks], "simulations": list(simulations)}


def prediction(instance="shop-1", model="model-a", patch="+fix"):
    return {"instance_id": instance, "model_name_or_path": model, "model_patch": patch}


def swe_report(resolved=True, instance="shop-1", **members):
    return {instance: {"patch_exists": True, "resolved": resolved, **members}}


def swe_summary(resolved=(), unresolved=(), **lists):
    ids = {"resolved_ids": list(resolved), "unresolved_ids": list(unresolved)}
    total = len({name for names in {**ids, **lists}.values() if isinstance(names, list) for name in names})
    return {"total_instances": total, "submitted_ids": [*resolved, *unresolved], **ids, **lists}


def harbor_trial(task="refund", reward=1.0, *, error=None, **members):
    rewards = reward if isinstance(reward, dict) else {"reward": reward}
    return {
        "task_name": task,
        "trial_name": f"{task}__x1",
        "task_checksum": "0" * 64,
        "config": {"job_id": "job-1"},
        "agent_info": {"name": "agent", "model_info": {"name": "model-a"}},
        "verifier_result": None if reward is None else {"rewards": rewards},
        "exception_info": error and {"exception_type": error},
        **members,
    }


def harbor_job(rewards, *, errors=None, total=None, completed=None):
    listed = len({name for names in [*rewards.values(), *(errors or {}).values()] for name in names})
    evals = {"agent__model-a__shop": {"reward_stats": {"reward": rewards}, "exception_stats": errors or {}}}
    stats = {"n_completed_trials": completed or listed, "evals": evals}
    return {"id": "job-1", "n_total_trials": total or completed or listed, "stats": stats}


def terminal_trial(resolved=True, *, id="1", mode="unset"):
    return {
        "id": id,
        "trial_name": "refund.1-of-1.demo",
        "task_id": "refund",
        "is_resolved": resolved,
        "failure_mode": mode,
    }


def case(name="test_a", inner="", **attributes):
    written = "".join(f" {key}={quoteattr(value)}" for key, value in {"name": name, **attributes}.items() if value)
    return f"<testcase{written}>{inner}</testcase>"


def junit(*cases, attributes=""):
    suite = f'<testsuite name="shop" {attributes}>{"".join(cases)}</testsuite>'
    return f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites>{suite}</testsuites>'


FAILING = case("test_b", '<failure message="no refund">trace</failure>')


def aon_profile(**members):
    record = {"claim": "done", "task_id": "t", "evidence_type": "receipt", "proof_source": "target_system"}
    return {
        **record,
        "target_reference": "r1",
        "validation_result": "passed",
        "timestamp": TIME,
        "issuer": "shop",
        **members,
    }


# Transcripts

ARGUMENTS = {"order": "A-1", "amount": "12.50"}


def rpc(id, **members):
    return {"jsonrpc": "2.0", "id": id, **members}


def mcp_call(id=1, arguments=ARGUMENTS, *, name="refund", meta=None):
    return rpc(id, method="tools/call", params={"name": name, "arguments": arguments, "_meta": meta or {}})


def mcp_result(id=1, *, text="ok", meta=None, error=False):
    return rpc(id, result={"content": [{"type": "text", "text": text}], "isError": error, "_meta": meta or {}})


def a2a_task(state="TASK_STATE_COMPLETED", *, id="task-1", **members):
    status = {"state": state, "timestamp": TIME, "message": {"role": "ROLE_AGENT", "parts": [{"text": "Refunded."}]}}
    return {"id": id, "contextId": "context-1", "status": status, **members}


def autogen(result="ok", *, is_error=False, answer="Done. TERMINATE", stop="Text 'TERMINATE' mentioned"):
    request = {"id": "c1", "name": "refund", "arguments": json.dumps(ARGUMENTS)}
    execution = {"call_id": "c1", "name": "refund", "content": result, "is_error": is_error}
    said = [
        {"id": "m1", "source": "user", "type": "TextMessage", "content": "Refund A-1."},
        {"id": "m2", "source": "support", "type": "ToolCallRequestEvent", "content": [request]},
        {"id": "m3", "source": "support", "type": "ToolCallExecutionEvent", "content": [execution]},
        {"id": "m4", "source": "support", "type": "ToolCallSummaryMessage", "content": result},
    ]
    if answer:
        said.append({"id": "m5", "source": "support", "type": "TextMessage", "content": answer, "created_at": TIME})
    return {"messages": said, "stop_reason": stop}


def span(id, operation, attributes=None, *, code=0, trace="t1", end=1):
    named = {"gen_ai.operation.name": operation, "gen_ai.agent.name": "support", **(attributes or {})}
    wrapped = [{"key": key, "value": _any_value(value)} for key, value in named.items() if value is not None]
    ended = str(1_772_366_400_000_000_000 + end * 10**9)
    return {"traceId": trace, "spanId": id, "endTimeUnixNano": ended, "attributes": wrapped, "status": {"code": code}}


def _any_value(value):
    return (
        {"arrayValue": {"values": list(map(_any_value, value))}} if isinstance(value, list) else {"stringValue": value}
    )


def tool_span(id="s1", attributes=None, **options):
    call = {"gen_ai.tool.name": "refund", "gen_ai.tool.call.arguments": json.dumps(ARGUMENTS)}
    return span(id, "execute_tool", {**call, **(attributes or {})}, **options)


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}
