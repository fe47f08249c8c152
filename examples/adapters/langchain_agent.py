"""A LangChain agent whose "done" needs a receipt. The model is scripted."""

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from shop import ARGUMENTS, DB, REFUNDS, REQUEST, refund

from counterfoil import Gate, Issuer, Key, Trust, observe
from counterfoil.adapters import Action, Guard
from counterfoil.adapters.langchain import GuardMiddleware


class ScriptedModel(BaseChatModel):
    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, **options):
        call = {"name": "refund", "args": ARGUMENTS, "id": "call-1"}
        message = AIMessage("", tool_calls=[call]) if len(messages) == 1 else AIMessage("Refunded.")
        return ChatResult(generations=[ChatGeneration(message=message)])


seen = observe.sql(Issuer("target", Key.load("target.key"), source="durable_record"), DB, REFUNDS, action="refund")
gate = Gate("gate.db", run_id="run-7", trust=Trust.load("trust.toml"), issuer=Issuer("agent", Key.load("agent.key")))
guard = Guard(gate, "refund-A-1", Action("refund", ["order", "amount"], confirm=seen))
agent = create_agent(ScriptedModel(), [refund], middleware=[GuardMiddleware(guard)])

print(agent.invoke({"messages": [REQUEST]})["messages"][-1].text)
