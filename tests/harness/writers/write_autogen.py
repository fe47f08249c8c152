"""An AutoGen team refunds an order, with a tool that returns a dictionary. Both kinds of dump are written."""

import asyncio
import json
import os
from pathlib import Path

import offline  # noqa: F401
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import MaxMessageTermination, TextMentionTermination
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core import FunctionCall
from autogen_core.models import CreateResult, RequestUsage
from autogen_ext.models.replay import ReplayChatCompletionClient

MODEL = {
    "function_calling": True,
    "vision": False,
    "json_output": False,
    "family": "unknown",
    "structured_output": False,
}


def refund(order: str) -> dict:
    """Refund an order."""
    return {"ok": True, "receipt": os.environ["RECEIPT"] if order == "A-1" else None}


async def run(name, order, answer):
    call = FunctionCall(id="call_1", name="refund", arguments=json.dumps({"order": order}))
    usage = RequestUsage(prompt_tokens=0, completion_tokens=0)
    replies = [CreateResult(finish_reason="function_calls", content=[call], usage=usage, cached=False), answer, answer]
    agent = AssistantAgent("support", ReplayChatCompletionClient(replies, model_info=MODEL), tools=[refund])
    team = RoundRobinGroupChat([agent], termination_condition=TextMentionTermination("DONE") | MaxMessageTermination(4))
    Path(f"{name}.json").write_text((await team.run(task=f"Refund {order}.")).model_dump_json())
    Path(f"{name}-state.json").write_text(json.dumps(await team.save_state(), default=str))


asyncio.run(run("landed", "A-1", "DONE"))
asyncio.run(run("dropped", "A-2", "DONE"))
asyncio.run(run("stopped", "A-2", "Still trying."))
