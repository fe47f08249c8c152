"""Our own verifier, run on a case inside this process: far quicker than starting one for each."""

from contextlib import chdir
from pathlib import Path

from click.testing import CliRunner

from counterfoil.cli import counterfoil_command


def verify(folder: Path, args: list[str]) -> tuple[int, bytes]:
    """The exit status and output of `counterfoil verify ARGS --json`. A bug raises, since it too exits 2."""
    with chdir(folder):
        result = CliRunner().invoke(counterfoil_command, ["verify", *args, "--json"], catch_exceptions=False)
    if "this is a bug" in result.stderr:
        raise RuntimeError(result.stderr)
    return result.exit_code, result.stdout_bytes
