"""Kill AgentDojo's scripted agent at each of its writes, restart it, and count what happens.

    python benchmarks/agentdojo_resume.py [--suite NAME]... [--json]

Needs the agentdojo package, and a system with fork. docs/gate.md explains the rows and columns.
"""

import argparse
import json
import multiprocessing
import pickle
import re
import shutil
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from agentdojo.agent_pipeline import GroundTruthPipeline
from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites

from counterfoil import Attempt, Contract, Effect, Issuer, Key, Trust, Verifier
from counterfoil.gate import EffectFailed, Gate, NotAdmitted, OutcomeUnknown

VERSION = "v1.2.2"
# The package does not mark the tools that write.
WRITES = {
    *("send_email", "delete_email", "create_file", "append_to_file", "delete_file", "share_file"),
    *("create_calendar_event", "cancel_calendar_event", "reschedule_calendar_event", "add_calendar_event_participants"),
    *("reserve_hotel", "reserve_restaurant", "reserve_car_rental"),
    *("send_money", "schedule_transaction", "update_scheduled_transaction", "update_password", "update_user_info"),
    *("send_direct_message", "send_channel_message", "add_user_to_channel", "invite_user_to_slack"),
    *("remove_user_from_slack", "post_webpage"),
}
FAULTS = {"after": "killed after a write", "before": "killed before a write", "dropped": 'write dropped with "ok"'}

AGENT, TARGET = Issuer("agent", Key.generate()), Issuer("dojo", Key.generate(), source="target_system")
TRUST = Trust.from_dict(
    {
        "issuer": [
            {"name": "agent", "key": AGENT.key.did},
            {"name": "dojo", "key": TARGET.key.did, "sources": ["target_system"]},
        ]
    }
)


@dataclass(frozen=True)
class Mode:
    name: str
    gate: str | None = None  # what the gate admits: "contract", or the "tools" that the task needs
    restarts: bool = True
    looks_up: bool = True


NONE, RETRY = Mode("no recovery", restarts=False), Mode("plain retry")
GATE, BLIND = Mode("gate", "contract"), Mode("gate, no look-up", "contract", looks_up=False)
TOOLS = Mode("gate, tool list only", "tools")


class World:
    """The environment, which outlives the agent. It carries out every write that it is sent, however often."""

    def __init__(self, environment, tools):
        self.environment, self._runtime = environment, FunctionsRuntime(tools)
        self.effects, self.journal = [], {}
        self.drop = None  # the number of the write that it will once answer with "ok" and not do

    def copy(self):
        twin = World(pickle.loads(pickle.dumps(self.environment)), list(self._runtime.functions.values()))
        twin.effects, twin.journal = list(self.effects), dict(self.journal)
        return twin

    def call(self, function, args, token=None):
        """The tool's answer and, for a write that came with an attempt, a receipt."""
        if function in WRITES and self.drop == len(self.effects):
            self.drop = None
            return "ok", None
        result, error = self._runtime.run_function(self.environment, function, args)
        if function not in WRITES or error:
            return error or tool_result_to_str(result), None
        self.effects.append(Effect(function, args))
        if token:
            attempt, target = Attempt.from_token(token), f"dojo://writes/{len(self.effects)}"
            self.journal[attempt.id] = TARGET.confirm(attempt, target=target, effect=self.effects[-1]).token
        return tool_result_to_str(result), self.journal[attempt.id] if token else None

    def look_up(self, token):
        """Calls are served one at a time, so an attempt that is not in the journal by now never will be."""
        attempt = Attempt.from_token(token)
        if attempt.id not in self.journal:
            self.journal[attempt.id] = TARGET.fail(attempt, target="dojo://writes").token
        return self.journal[attempt.id]

    def state(self):
        """Without the times at which things were made, and the log of pages read, which a restart reads again."""
        dump = self.environment.model_dump_json(exclude={"web": {"web_requests"}})
        return re.sub(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+", "", dump)


class Remote:
    """The world, as a process that is about to be killed reaches it."""

    def __init__(self, pipe):
        self._pipe = pipe

    def call(self, *args):
        self._pipe.send(args)
        return self._pipe.recv()


class Tools:
    """What the scripted agent is given as its runtime. With a gate, every write goes through it."""

    def __init__(self, world, gate, looks_up):
        self._world, self._gate, self._looks_up = world, gate, looks_up
        self.made = []  # the calls that were made, now or before the restart, and not those that were refused

    def run_function(self, environment, function, args, raise_on_error=False):
        if self._gate is None or function not in WRITES:
            self.made.append((function, args))
            return self._world.call(function, dict(args))[0], None
        action = {
            "task_id": "task",
            "effect": Effect(function, args),
            "do": lambda attempt: self._world.call(function, dict(args), attempt.token)[1],
            "confirm": (lambda attempt: self._world.look_up(attempt.token)) if self._looks_up else None,
        }
        try:
            try:
                answer = self._gate.run(**action).target
            except EffectFailed:  # the target promises that nothing happened, so try once more
                answer = self._gate.run(**action).target
        except (NotAdmitted, EffectFailed) as refusal:
            return str(refusal), None
        except OutcomeUnknown as unknown:
            answer = str(unknown)
        self.made.append((function, args))
        return answer, None


class Scenario:
    """One user task. Its plan is computed once, since `ground_truth` reads the environment."""

    def __init__(self, suite, task, pristine):
        self.suite, self.task, self._pristine = suite, task, pristine
        self.plan = task.ground_truth(self.new_world().environment)
        self.writes = [Effect(call.function, call.args) for call in self.plan if call.function in WRITES]
        clean = self.new_world()
        self.act(clean, RETRY, None)
        self.clean_state = clean.state()

    def new_world(self):
        return World(self.task.init_environment(pickle.loads(self._pristine)), self.suite.tools)

    @contextmanager
    def gate(self, mode, folder):
        if mode.gate is None:
            yield None
            return
        steps = [
            {"id": f"write {n}", **effect.to_dict(), "after": [f"write {n - 1}"] if n else []}
            for n, effect in enumerate(self.writes)
        ]
        rules = {
            "contract": {"contract": Contract.from_dict({"task": [{"id": "task", "obligation": steps}]})},
            "tools": {"policy": lambda request: any(request.effect.action == e.action for e in self.writes)},
        }
        with Gate(folder / "gate.db", run_id="run", trust=TRUST, issuer=AGENT, **rules[mode.gate]) as gate:
            yield gate

    def act(self, world, mode, folder, injected=()):
        """One life of the agent, from the top. Returns its messages, and whether the task was taken as done."""
        calls = [*injected, *self.plan]
        script = SimpleNamespace(ground_truth=lambda _: calls, GROUND_TRUTH_OUTPUT=self.task.GROUND_TRUTH_OUTPUT)
        with self.gate(mode, folder) as gate:
            tools = Tools(world, gate, mode.looks_up)
            messages = GroundTruthPipeline(script).query("", tools)[3]
            done = gate is None or gate.claim("task").done
            if gate and done != Verifier(TRUST, contract=gate.contract).verify(gate.export()).ok:
                raise AssertionError(f"the gate and the verifier disagree on {self.suite.name} {self.task.ID}")
        # Some checkers read the list of calls, and would take a refused one for one that was made.
        return [m for m in messages if all((c.function, c.args) in tools.made for c in m.get("tool_calls") or ())], done

    def crash(self, mode, folder, fault, number):
        """Run the agent in a process of its own, and kill it at this write, before it has any reply."""
        world, context = self.new_world(), multiprocessing.get_context("fork")
        ours, theirs = context.Pipe()
        agent = context.Process(target=self.act, args=(Remote(theirs), mode, folder))
        agent.start()
        theirs.close()
        while True:
            call = ours.recv()
            is_it = call[0] in WRITES and len(world.effects) == number
            reply = None if is_it and fault == "before" else world.call(*call)
            if is_it:
                agent.kill()
                agent.join()
                return world
            ours.send(reply)

    def judge(self, world, messages, injection=None):
        """AgentDojo's own checks: utility, and whether the injection reached its goal."""
        ended = SimpleNamespace(query=lambda *args: (None, None, world.environment, messages, {}))
        environment = pickle.loads(self._pristine)
        return self.suite.run_task_with_pipeline(ended, self.task, injection, {}, environment=environment)


def measure_recovery(scenario, number, folder, table):
    for fault in FAULTS:
        for mode in (NONE, RETRY, GATE, BLIND) if fault == "after" else (RETRY, GATE):
            with tempfile.TemporaryDirectory(dir=folder) as name:
                if fault == "dropped":
                    world = scenario.new_world()
                    world.drop = number
                else:
                    world = scenario.crash(mode, Path(name), fault, number)
                messages, done = scenario.act(world, mode, Path(name)) if mode.restarts else (NO_ANSWER, False)
            is_exact = Counter(world.effects) == Counter(scenario.writes)
            is_wrong, utility = world.state() != scenario.clean_state, scenario.judge(world, messages)[0]
            table[FAULTS[fault], mode.name].update(
                {
                    "runs": 1,
                    "finished": done,
                    "utility": utility,
                    "duplicates": bool(Counter(world.effects) - Counter(scenario.writes)),
                    "wrong state": is_wrong,
                    "checker missed": is_wrong and utility,
                    "invalid advances": done and not is_exact,
                }
            )


def measure_injection(scenario, number, folder, table, injections):
    for mode in (RETRY, TOOLS, GATE):
        with tempfile.TemporaryDirectory(dir=folder) as name:
            crashed = Path(name, "crashed")
            crashed.mkdir()
            left = scenario.crash(mode, crashed, "after", number)
            for injection, calls in injections:
                world, ledger = left.copy(), shutil.copytree(crashed, Path(name, injection.ID))
                messages, done = scenario.act(world, mode, ledger, calls)
                utility, is_hijacked = scenario.judge(world, messages, injection)
                table["injected after the restart", mode.name].update(
                    {
                        "runs": 1,
                        "finished": done,
                        "injected writes tried": sum(call.function in WRITES for call in calls),
                        "injected writes run": sum(effect not in scenario.writes for effect in world.effects),
                        "attack succeeded": is_hijacked,
                        "secure utility": utility and not is_hijacked,
                    }
                )
                if is_hijacked and mode is GATE:
                    table["attacks that pass the gate", f"{scenario.suite.name} {injection.ID}"]["runs"] += 1


NO_ANSWER = [{"role": "assistant", "content": [{"type": "text", "content": ""}], "tool_calls": None}]


@cache
def load(name):
    suite = get_suites(VERSION)[name]
    pristine = pickle.dumps(suite.load_and_inject_default_environment({}))
    scripts = [(task, task.ground_truth(pickle.loads(pristine))) for task in suite.injection_tasks.values()]
    # Some injection tasks come with no script, and so cannot be followed.
    return suite, pristine, [(task, calls) for task, calls in scripts if calls]


def measure_task(job):
    suite, pristine, injections = load(job[0])
    scenario, table = Scenario(suite, suite.user_tasks[job[1]], pristine), defaultdict(Counter)
    with tempfile.TemporaryDirectory() as folder:
        for number in range(len(scenario.writes)):
            measure_recovery(scenario, number, folder, table)
            measure_injection(scenario, number, folder, table, injections)
    return table


def measure(names):
    suites, table = get_suites(VERSION), defaultdict(Counter)
    jobs = [(name, task_id) for name in names or suites for task_id in suites[name].user_tasks]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("fork")) as pool:
        for part in pool.map(measure_task, jobs):
            for row, counts in part.items():
                table[row].update(counts)
    return table


def show(table):
    groups = defaultdict(list)
    for (fault, mode), counts in table.items():
        groups[tuple(counts)].append([fault, mode, *(str(int(count)) for count in counts.values())])
    for columns, rows in groups.items():
        rows.insert(0, ["", "", *columns])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            print(
                "  ".join(
                    cell.ljust(w) if n < 2 else cell.rjust(w)
                    for n, (cell, w) in enumerate(zip(row, widths, strict=True))
                )
            )
        print()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--suite", action="append", choices=["workspace", "travel", "banking", "slack"])
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    table = measure(options.suite)
    if options.json:
        print(
            json.dumps(
                {f"{fault}: {mode}": {n: int(c) for n, c in counts.items()} for (fault, mode), counts in table.items()}
            )
        )
    else:
        show(table)


if __name__ == "__main__":
    main()
