"""pydantic-ai runs three refunds under OpenTelemetry's own file exporter."""

import contextlib
import os

import offline  # noqa: F401
from opentelemetry.exporter.otlp.json.file.trace_exporter import FileSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from pydantic_ai import Agent, InstrumentationSettings
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel


def refund(order: str, amount: str) -> dict:
    if order == "A-3":
        raise RuntimeError("the gateway is down")
    return {"ok": True, "receipt": os.environ["RECEIPT"] if order == "A-1" else None}


def reply(messages, _):
    call = ToolCallPart("refund", {"order": messages[0].parts[-1].content, "amount": "12.50"})
    return ModelResponse([call if len(messages) == 1 else TextPart("The refund is done.")])


provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(FileSpanExporter("spans.jsonl")))
Agent.instrument_all(InstrumentationSettings(tracer_provider=provider))
for order in ("A-1", "A-2", "A-3"):
    with contextlib.suppress(RuntimeError):
        Agent(FunctionModel(reply), name="support", tools=[refund]).run_sync(order)
provider.shutdown()
