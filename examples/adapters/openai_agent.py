"""An OpenAI Agents SDK agent whose "done" needs a receipt. The model is scripted."""

from agents import Agent, Runner, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call
from shop import ARGUMENTS, DB, REFUNDS, REQUEST, refund

from counterfoil import Gate, Issuer, Key, Trust, observe
from counterfoil.adapters import Action, Guard
from counterfoil.adapters.openai_agents import guarded

set_tracing_disabled(True)
model = ScriptedModel([[function_call("refund", ARGUMENTS, call_id="call-1")], [assistant_message("Refunded.")]])
agent = Agent(name="support", model=model, tools=[function_tool(refund)])

seen = observe.sql(Issuer("target", Key.load("target.key"), source="durable_record"), DB, REFUNDS, action="refund")
gate = Gate("gate.db", run_id="run-7", trust=Trust.load("trust.toml"), issuer=Issuer("agent", Key.load("agent.key")))
guard = Guard(gate, "refund-A-1", Action("refund", ["order", "amount"], confirm=seen))
agent = guarded(agent, guard)

print(Runner.run_sync(agent, REQUEST).final_output)
