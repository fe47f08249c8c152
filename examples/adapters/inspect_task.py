"""An Inspect evaluation that is scored by receipts. The model is scripted."""

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import tool
from shop import ARGUMENTS, DB, REFUNDS, REQUEST, add_refund

from counterfoil import Gate, Issuer, Key, Trust, observe
from counterfoil.adapters import Action, Guard
from counterfoil.adapters.inspect import gated, receipt_scorer, use_guard


@tool
def refund():
    async def execute(order: str, amount: str) -> str:
        """Refund an order.

        Args:
            order: The order's id.
            amount: The amount in EUR.
        """
        add_refund(order, amount)
        return "ok"

    return execute


def script(messages, *_):
    asks = ModelOutput.for_tool_call("mockllm/model", "refund", ARGUMENTS)
    output = asks if len(messages) == 1 else ModelOutput.from_content("mockllm/model", "Refunded.")
    output.usage = ModelUsage()
    return output


samples = [Sample(REQUEST, id="refund-A-1")]

seen = observe.sql(Issuer("target", Key.load("target.key"), source="durable_record"), DB, REFUNDS, action="refund")
actions = [Action("refund", ["order", "amount"], confirm=seen)]
keys = {"trust": Trust.load("trust.toml"), "issuer": Issuer("agent", Key.load("agent.key"))}
setup = use_guard(lambda state: Guard(Gate("gate.db", run_id=state.uuid, **keys), state.sample_id, *actions))
task = Task(samples, setup=setup, solver=[use_tools(gated(refund())), generate()], scorer=receipt_scorer())

[log] = eval(task, get_model("mockllm/model", custom_outputs=script), display="none")
print({name: metric.value for score in log.results.scores for name, metric in score.metrics.items()})
