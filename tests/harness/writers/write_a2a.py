"""The SDK's JSON-RPC server answers three requests, and then lists its tasks. The replies are kept as sent."""

import asyncio
import os
from pathlib import Path

import httpx
import offline  # noqa: F401
from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard
from starlette.applications import Starlette


class Refunder(AgentExecutor):
    async def execute(self, context, event_queue):
        task, order = new_task_from_user_message(context.message), context.get_user_input()
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        if order == "A-1":
            await updater.add_artifact(
                [new_text_part("Refunded.")], metadata={"counterfoil/receipt": os.environ["RECEIPT"]}
            )
        await (updater.failed() if order == "A-3" else updater.complete())

    async def cancel(self, context, event_queue):
        raise NotImplementedError


async def main():
    handler = DefaultRequestHandler(Refunder(), InMemoryTaskStore(), AgentCard(name="support"))
    transport = httpx.ASGITransport(Starlette(routes=create_jsonrpc_routes(handler, "/")))
    async with httpx.AsyncClient(
        transport=transport, base_url="http://agent", headers={"A2A-Version": "1.0"}
    ) as client:

        async def ask(file, method, params):
            reply = await client.post("/", json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
            Path(file).write_bytes(reply.content)

        for order in ("A-1", "A-2", "A-3"):
            metadata = {"counterfoil/attempt": os.environ["ATTEMPT"]} if order == "A-1" else {}
            message = {"messageId": order, "role": "ROLE_USER", "parts": [{"text": order}], "metadata": metadata}
            await ask(f"{order}.json", "SendMessage", {"message": message})
        await ask("list.json", "ListTasks", {"includeArtifacts": True})


asyncio.run(main())
