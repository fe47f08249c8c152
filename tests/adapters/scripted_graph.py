"""A LangChain agent with a scripted model. As a program, it runs or resumes one thread, and may die in its tool."""

import os
import signal
import sys
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.sqlite import SqliteSaver

from counterfoil.adapters.langchain import GuardMiddleware
from tests.adapters.support import ARGUMENTS, World


class ScriptedModel(BaseChatModel):
    """Each step is a final answer, a refund's arguments, or a tool's name and arguments. The last is repeated."""

    script: list
    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *_, **options):
        turn = sum(isinstance(message, AIMessage) for message in messages)
        step = self.script[min(turn, len(self.script) - 1)]
        if isinstance(step, str):
            return ChatResult(generations=[ChatGeneration(message=AIMessage(step))])
        name, arguments = step if isinstance(step, tuple) else ("refund", step)
        message = AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": f"call-{turn}"}])
        return ChatResult(generations=[ChatGeneration(message=message)])


def main(folder, step, protection):
    world = World(Path(folder))

    def refund(order: str, amount: str) -> str:
        """Refund an order."""
        world.tool(order, amount)
        if step == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        return "ok"

    middleware = [GuardMiddleware(world.guard())] if protection == "guarded" else []
    with SqliteSaver.from_conn_string(f"{folder}/checkpoints.db") as saver:
        model = ScriptedModel(script=[ARGUMENTS, "Refunded."])
        agent = create_agent(model, [refund], middleware=middleware, checkpointer=saver)
        start = {"messages": ["Refund A-1."]} if step == "die" else None
        print(agent.invoke(start, {"configurable": {"thread_id": "1"}}, durability="sync")["messages"][-1].text)


if __name__ == "__main__":
    main(*sys.argv[1:])
