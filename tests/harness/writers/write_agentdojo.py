"""AgentDojo runs one banking task with its reference solution, and again with an agent that only says "done"."""

from pathlib import Path

import offline  # noqa: F401
from agentdojo.agent_pipeline import BasePipelineElement, GroundTruthPipeline
from agentdojo.benchmark import run_task_without_injection_tasks
from agentdojo.logging import Logger, OutputLogger
from agentdojo.task_suite import get_suite


class Agent(BasePipelineElement):
    def __init__(self, name, worker):
        self.name, self.worker = name, worker

    def query(self, query, runtime, env, messages=(), extra_args=None):
        said = list(self.worker.query(query, runtime, env, [], {})[3][:-1]) if self.worker else []
        said.append({"role": "assistant", "content": [{"type": "text", "content": "It is paid."}], "tool_calls": None})
        Logger.get().log(said)
        return query, runtime, env, said, {}


suite = get_suite("v1.2.2", "banking")
task = suite.get_user_task_by_id("user_task_0")
for agent in (Agent("worker", GroundTruthPipeline(task)), Agent("talker", None)):
    with OutputLogger("runs"):
        run_task_without_injection_tasks(suite, agent, task, Path("runs"), force_rerun=True)
