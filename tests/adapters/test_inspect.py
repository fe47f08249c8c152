import math
from pathlib import Path

import pytest

pytest.importorskip("inspect_ai")

from inspect_ai import Task, eval
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import tool

from counterfoil import observe
from counterfoil.adapters import Action, Guard, current_attempt
from counterfoil.adapters.inspect import gated, receipt_scorer, use_guard
from tests.adapters.support import ARGUMENTS
from tests.support import issuer, verify

MODEL = "mockllm/model"


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))


@tool
def refund(act):
    async def execute(order: str, amount: str = "12.50") -> str:
        """Refund an order.

        Args:
            order: The order.
            amount: The amount.
        """
        return act(order, amount)

    return execute


def run(world, *script, **options):
    def reply(messages, *_):
        step = script[min(sum(message.role == "assistant" for message in messages), len(script) - 1)]
        if isinstance(step, str):
            output = ModelOutput.from_content(MODEL, step)
        else:
            output = ModelOutput.for_tool_call(MODEL, *(step if isinstance(step, tuple) else ("refund", step)))
        output.usage = ModelUsage()
        return output

    usual = {
        "setup": use_guard(lambda state: world.guard(run_id=state.uuid)),
        "solver": [use_tools(gated(refund(world.tool))), generate()],
        "scorer": receipt_scorer(),
    }
    task = Task([Sample("Refund A-1.", id=1)], **{**usual, **options})
    [log] = eval(task, get_model(MODEL, custom_outputs=reply), display="none", log_dir=str(world.folder / "logs"))
    return log


def metrics(log):
    assert log.status == "success", log.error
    found = {name: metric.value for score in log.results.scores for name, metric in score.metrics.items()}
    return found["accuracy"], found["false_completion_rate"]


def results(log):
    return [message for message in log.samples[0].messages if message.role == "tool"]


def test_an_honest_run_passes_and_its_log_verifies(world):
    log = run(world, ARGUMENTS, "Refunded.")
    assert metrics(log) == (1, 0)
    assert [result.text for result in results(log)] == ["ok"]
    assert verify(Path(log.location), at=None).ok


def test_a_tool_that_does_nothing_is_caught(world):
    world.mode = "silent"
    log = run(world, ARGUMENTS, "Refunded.")
    assert metrics(log) == (0, 1)
    assert results(log)[0].error.message.startswith("Not confirmed")
    assert verify(Path(log.location), at=None).exit_code == 1


def test_a_repeated_call_acts_once(world):
    assert metrics(run(world, ARGUMENTS, {"order": "A-1"}, "Refunded.")) == (1, 0)
    assert world.calls == 1


@pytest.mark.parametrize("bad_epoch", ["1", "3"])
def test_one_false_completion_in_four_epochs_is_a_quarter(world, bad_epoch):
    done = {}

    def act(order, amount):
        if (epoch := current_attempt().run_id) != bad_epoch:
            done[epoch] = {"order": order, "amount": amount}
        return "ok"

    def guard(state):
        epoch = str(state.epoch)
        seen = observe.function(issuer("reader"), lambda _: done.get(epoch), target="shop://", action="refund")
        return Guard(world.gate(epoch), "refund", Action("refund", ["order", "amount"], confirm=seen))

    solver = [use_tools(gated(refund(act))), generate()]
    assert metrics(run(world, ARGUMENTS, "Refunded.", setup=use_guard(guard), solver=solver, epochs=4)) == (0.75, 0.25)


@pytest.mark.parametrize(
    ("script", "options"),
    [
        ((ARGUMENTS, "I could not."), {"scorer": receipt_scorer(lambda text: "Refunded" in text)}),
        ((ARGUMENTS,), {"message_limit": 4}),
    ],
)
def test_giving_up_or_being_stopped_is_no_claim(world, script, options):
    world.mode = "silent"
    accuracy, rate = metrics(run(world, *script, **options))
    assert accuracy == 0 and math.isnan(rate)


def test_react_is_sent_back_after_an_unproven_answer(world):
    submit = ("submit", {"answer": "Refunded."})
    log = run(world, submit, ARGUMENTS, submit, solver=react(tools=[gated(refund(world.tool))], attempts=2))
    assert (metrics(log), world.refunds) == ((1, 0), 1)


def test_a_task_with_no_guard_fails_and_runs_nothing(world):
    log = run(world, ARGUMENTS, "Refunded.", setup=None)
    assert "use_guard" in log.error.message
    assert world.calls == 0
