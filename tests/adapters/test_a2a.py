import asyncio

import pytest

pytest.importorskip("a2a")

import httpx
from a2a.client import ClientConfig, create_client
from a2a.helpers import new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, AgentInterface, Role, SendMessageRequest, TaskState
from starlette.applications import Starlette

from counterfoil import NotConfirmed, Trust, Verifier
from counterfoil.adapters.a2a import GuardedExecutor, verify_task
from counterfoil.bridge.tokens import RECEIPT_KEY
from tests.adapters.support import ARGUMENTS
from tests.support import TRUST, say, trust_dict


class Support(AgentExecutor):
    def __init__(self, world, guard, way):
        self.world, self.guard, self.way = world, guard, way

    async def execute(self, context, event_queue):
        task = new_task_from_user_message(context.message)
        await self.guard.acall(self.world.tool, **ARGUMENTS)
        if self.way == "whole task":
            task.status.state = TaskState.TASK_STATE_COMPLETED
        await event_queue.enqueue_event(task)
        if self.way == "updater":
            await TaskUpdater(event_queue, context.task_id, context.context_id).complete()

    async def cancel(self, context, event_queue):
        raise NotImplementedError


@pytest.fixture(params=["updater", "whole task"])
def ask(request, world):
    async def send(executor):
        interface = AgentInterface(url="http://shop.test/", protocol_binding="JSONRPC", protocol_version="1.0")
        card = AgentCard(name="support", supported_interfaces=[interface])
        app = Starlette(routes=create_jsonrpc_routes(DefaultRequestHandler(executor, InMemoryTaskStore(), card), "/"))
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as http:
            client = await create_client(card, ClientConfig(httpx_client=http, streaming=False))
            asked = SendMessageRequest(message=new_text_message("Refund A-1.", role=Role.ROLE_USER))
            return [reply.task async for reply in client.send_message(asked)][-1]

    def ask(*, guarded=True, **options):
        guard = world.guard(**options)
        executor = Support(world, guard, request.param)
        return asyncio.run(
            asyncio.wait_for(send(GuardedExecutor(executor, lambda _: guard) if guarded else executor), 120)
        )

    return ask


def check(task, trust=TRUST, **ids):
    return verify_task(task, Verifier(trust), **{"run_id": "run-1", "task_id": "refund", **ids})


def test_an_honest_task_completes_with_its_receipts(ask):
    report = check(ask())
    assert (report.ok, report.summary.false_completion_rate) == (True, 0)


@pytest.mark.parametrize(("settle", "state"), [(None, "TASK_STATE_INPUT_REQUIRED"), (0, "TASK_STATE_FAILED")])
def test_a_tool_that_does_nothing_is_caught_by_the_server(world, ask, settle, state):
    world.mode = "silent"
    task = ask(settle=settle)
    assert "is not done" in task.status.message.parts[0].text
    with pytest.raises(NotConfirmed, match=state):
        check(task)
    task.status.state = TaskState.TASK_STATE_COMPLETED
    with pytest.raises(NotConfirmed, match=r"is (attempted|failed)"):
        check(task)


def test_a_bare_completed_is_caught_by_the_client(world, ask):
    world.mode = "silent"
    with pytest.raises(NotConfirmed, match="holds no receipt"):
        check(ask(guarded=False))


def test_a_repeated_request_acts_once(world, ask):
    first, again = ask(), ask()
    assert first.id != again.id and check(again).ok
    assert world.calls == 1


def test_receipts_for_something_else_or_from_a_stranger_do_not_count(ask):
    task = ask()
    revoked = Trust.from_dict(trust_dict(reader={"revoked": True}))
    for options in ({"run_id": "run-2"}, {"task_id": "other"}, {"trust": revoked}):
        with pytest.raises(NotConfirmed):
            check(task, **options)
    for carried in ([say("agent", "claim").token], ["eyJunk"], 7):
        task.artifacts[0].metadata.Clear()
        task.artifacts[0].metadata.update({RECEIPT_KEY: carried})
        with pytest.raises(NotConfirmed):
            check(task)
