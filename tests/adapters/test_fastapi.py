import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

pytest.importorskip("fastapi")
pytest.importorskip("httpx")

from fastapi import BackgroundTasks, Depends, FastAPI, Header, HTTPException, Response
from fastapi.responses import StreamingResponse
from fastapi.testclient import TestClient
from pydantic import BaseModel

from counterfoil import Effect, EffectFailed, OutcomeUnknown, Receipt
from counterfoil.adapters import Responder
from counterfoil.adapters.fastapi import ReceiptMiddleware, signed
from tests.adapters.support import ARGUMENTS
from tests.support import REFUND, issuer, say

ATTEMPT = say("agent", "attempt", key="k-1", effect=REFUND)
RECEIPT = "Counterfoil-Receipt"


class Refund(BaseModel):
    order: str
    amount: str


def log_in(user: str = Header()):
    if user == "nobody":
        raise HTTPException(401)


@pytest.fixture(params=["plain", "async"])
def post(request, world):
    responder = world.enter_context(Responder(issuer("shop"), world.folder / "replies.db"))
    world.responder = responder
    world.before = world.after = lambda: None

    def plain(asked: "Refund", response: Response):
        world.before()
        if world.mode == "declined":
            responder.fail(target="shop://refunds/", reason="declined")
            raise HTTPException(402)
        world.tool(asked.order, asked.amount)
        for number, order, amount in world.execute("SELECT rowid, * FROM refunds"):
            responder.confirm(
                target=f"shop://refunds/{number}", effect=Effect("refund", {"order": order, "amount": amount})
            )
        world.after()
        response.headers["Location"] = "/refunds/1"
        response.set_cookie("session", "private")
        return {"calls": world.calls}

    async def awaited(asked: Refund, response: Response):
        return plain(asked, response)

    app = FastAPI(dependencies=[Depends(log_in)])
    app.add_middleware(ReceiptMiddleware, responder=responder)
    route = signed(caller=lambda request: request.headers["user"])(plain if request.param == "plain" else awaited)
    app.post("/refunds", status_code=201)(route)

    def post(attempt=ATTEMPT, body=ARGUMENTS, user="ann"):
        headers = {"User": user, **({"Counterfoil-Attempt": getattr(attempt, "token", attempt)} if attempt else {})}
        return TestClient(app, raise_server_exceptions=False).post("/refunds", json=body, headers=headers)

    return post


def through(gate, post):
    return gate.run(task_id="refund", effect=REFUND, do=lambda a: post(a).headers.get(RECEIPT), idempotent=True)


def test_an_honest_call_is_confirmed(world, post):
    assert through(world.gate(), post).effect == REFUND


def test_a_route_that_does_nothing_is_caught(world, post):
    gate, world.mode = world.gate(), "silent"
    for _ in range(2):
        with pytest.raises(OutcomeUnknown):
            through(gate, post)
    assert world.calls == 1


def test_a_replay_gets_the_same_response_and_receipt(world, post):
    first, again = post(), post()
    assert (again.status_code, again.json(), again.headers["Location"]) == (201, {"calls": 1}, "/refunds/1")
    assert again.headers[RECEIPT] == first.headers[RECEIPT]
    assert first.cookies and not again.cookies
    assert world.calls == 1


def test_a_signed_failure_lets_a_new_attempt_act(world, post):
    gate, world.mode = world.gate(), "declined"
    with pytest.raises(EffectFailed, match="declined") as caught:
        through(gate, post)
    world.mode = "honest"
    assert (post(caught.value.attempt).status_code, world.calls) == (402, 0)
    assert through(gate, post).state == "confirmed"


def test_a_crash_before_signing_is_not_repeated(world, post):
    world.mode = "lost"
    assert [(r.status_code, RECEIPT in r.headers) for r in (post(), post())] == [(500, False), (409, False)]
    assert world.refunds == 1


def test_a_crash_after_signing_keeps_the_receipt(world, post):
    world.after = lambda: 1 / 0
    assert [(r.status_code, RECEIPT in r.headers) for r in (post(), post())] == [(500, False), (200, True)]
    assert world.refunds == 1


def test_a_second_caller_learns_that_it_is_in_progress(world, post):
    entered, may_go_on = threading.Event(), threading.Event()
    world.before = lambda: (entered.set(), may_go_on.wait(120))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(post)
        assert entered.wait(120)
        second = post()
        may_go_on.set()
    assert (first.result().status_code, second.status_code, world.calls) == (201, 409, 1)


def test_a_refused_request_does_not_use_up_its_key_and_a_replay_must_log_in(world, post):
    statuses = [post(user="nobody"), post(body={}), post(), post(user="nobody"), post(user="bob")]
    assert [response.status_code for response in statuses] == [401, 422, 201, 401, 422]
    assert [RECEIPT in response.headers for response in statuses] == [False, False, True, False, False]


def test_a_key_cannot_be_used_for_another_request(world, post):
    post()
    assert (post(body={**ARGUMENTS, "amount": "99.00"}).status_code, world.calls) == (422, 1)


@pytest.mark.parametrize("token", ["junk", say("agent", "claim").token])
def test_a_bad_attempt_runs_nothing(world, post, token):
    assert (post(token).status_code, world.calls) == (400, 0)


def test_a_huge_request_is_refused(world, post, monkeypatch):
    monkeypatch.setattr("counterfoil.schema.limits.HTTP_BODY_BYTES", 10)
    assert (post().status_code, world.calls) == (413, 0)


def test_other_callers_are_served_as_ever(world, post):
    assert [(r.status_code, RECEIPT in r.headers) for r in (post(None), post(None))] == [(201, False)] * 2
    assert world.calls == 2


def test_a_streamed_response_is_replayed_whole(world):
    app = FastAPI()
    app.add_middleware(
        ReceiptMiddleware, responder=world.enter_context(Responder(issuer("shop"), world.folder / "r.db"))
    )
    app.post("/")(signed(lambda: StreamingResponse(iter([world.tool("A-1"), "!"]))))
    texts = [TestClient(app).post("/", headers={"Counterfoil-Attempt": ATTEMPT.token}).text for _ in range(2)]
    assert (texts, world.calls) == (["ok!", "ok!"], 1)


def test_the_decorator_alone_refuses_to_run():
    app = FastAPI()
    app.post("/")(signed(lambda: pytest.fail("it ran")))
    with pytest.raises(RuntimeError, match="add_middleware"):
        TestClient(app).post("/")


def test_an_error_handler_cannot_take_back_a_pass(world, post):
    world.after = lambda: world.responder.fail(target="shop://refunds/", reason="the mail bounced")
    assert (through(world.gate(), post).state, world.refunds) == ("confirmed", 1)


def test_a_background_task_can_sign(world):
    responder, app = world.enter_context(Responder(issuer("shop"), world.folder / "r.db")), FastAPI()
    app.add_middleware(ReceiptMiddleware, responder=responder)

    @app.post("/", status_code=202)
    @signed
    def queue(tasks: BackgroundTasks):
        tasks.add_task(responder.confirm, target="shop://refunds/1", effect=REFUND)

    replies = [TestClient(app).post("/", headers={"Counterfoil-Attempt": ATTEMPT.token}) for _ in range(2)]
    assert [(reply.status_code, RECEIPT in reply.headers) for reply in replies] == [(202, False), (202, True)]


def test_a_response_that_the_first_release_kept_is_replayed(world, post):
    attempt = world.restore_replies("k-http")
    again = post(attempt)
    assert (again.status_code, again.json(), again.headers["Location"]) == (201, {"calls": 1}, "/refunds/1")
    assert (Receipt.from_token(again.headers[RECEIPT]).prior, world.calls) == (attempt.id, 0)
