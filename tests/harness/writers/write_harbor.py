"""Harbor's command line runs a job of four tasks. The sandbox is a stand-in that runs nothing, and holds a reward."""

import asyncio
from pathlib import Path

import offline  # noqa: F401
from harbor.agents.base import BaseAgent
from harbor.cli.main import app
from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities

REWARDS = {"lands": "1", "dropped": "0", "slow": "1", "ungraded": None}


async def nothing(*_arguments, **_options):
    pass


class Sandbox(BaseEnvironment):
    capabilities = EnvironmentCapabilities()
    start = stop = upload_file = upload_dir = download_file = nothing

    @staticmethod
    def type():
        return "stand-in"

    def _validate_definition(self):
        pass

    async def exec(self, *_arguments, **_options):
        return ExecResult(stdout="", stderr="", return_code=0)

    async def download_dir(self, source_dir, target_dir):
        if source_dir.endswith("verifier") and (reward := REWARDS[self.environment_name]):
            Path(target_dir, "reward.txt").write_text(reward)


class Scripted(BaseAgent):
    setup = nothing

    @staticmethod
    def name():
        return "scripted"

    def version(self):
        return "1"

    async def run(self, instruction, environment, context):
        if "slow" in instruction:
            await asyncio.Event().wait()


if __name__ == "__main__":
    for name in REWARDS:
        task = f"[agent]\ntimeout_sec = {0.1 if name == 'slow' else 300}\n"
        files = {"instruction.md": name, "task.toml": task, "tests/test.sh": "", "environment/Dockerfile": ""}
        for file, text in files.items():
            Path("refunds", name, file).parent.mkdir(parents=True, exist_ok=True)
            Path("refunds", name, file).write_text(text)
    app(["run", "-p", "refunds", "-a", "write_harbor:Scripted", "-m", "model-a", "-e", "write_harbor:Sandbox", "-q"])
