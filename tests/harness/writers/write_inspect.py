"""Inspect evaluates four samples twice: one lands, one is dropped, one raises and one never stops."""

import os

import offline  # noqa: F401
from inspect_ai import Task, eval, eval_set
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.log._recorders.chunked.convert import convert_eval_logs_to_chunked
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.tool import tool
from inspect_ai.util import store


@tool
def refund():
    async def execute(order: str):
        """Refund an order.

        Args:
            order: Its id.
        """
        if order == "raises":
            raise RuntimeError("the gateway is down")
        if order == "lands":
            store().set("refunded", True)
            store().set("counterfoil/receipt", [os.environ["RECEIPT"]])
        return "ok"

    return execute


def reply(messages, *_):
    order = next(message.text for message in messages if message.role == "user")
    if order == "loops" or messages[-1].role != "tool":
        output = ModelOutput.for_tool_call("mockllm/model", "refund", {"order": order})
    else:
        output = ModelOutput.for_tool_call("mockllm/model", "submit", {"answer": "The refund is done. " * 10})
    output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)  # or the mock fetches a tokenizer
    return output


@scorer(metrics=[accuracy()])
def ledger():
    async def score(state, target):
        return Score(value="C" if state.store.get("refunded") else "I")

    return score


@scorer(metrics=[accuracy()])
def tone():
    async def score(state, target):
        return Score(value=7)

    return score


for log_format in ("eval", "json"):
    orders = [Sample(id=order, input=order) for order in ("lands", "dropped", "raises", "loops")]
    task = Task(name="refunds", dataset=orders, solver=react(tools=[refund()]), scorer=[ledger(), tone()], epochs=2)
    model = get_model("mockllm/model", custom_outputs=reply)
    eval(task, model, log_dir=log_format, log_format=log_format, display="none", fail_on_error=False, message_limit=8)
convert_eval_logs_to_chunked("eval", "chunked", chunk_size=5)

tasks = [Task(name=name, dataset=orders[:1], solver=react(tools=[refund()]), scorer=ledger()) for name in "ab"]
eval_set(tasks, "set", model=model, display="none")
