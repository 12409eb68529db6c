"""How the virtual machine fails."""

import subprocess
from pathlib import Path


class MachineError(Exception):
    """The machine could not be built, or did not finish its script."""


def tool_output(*command: str | Path, cwd: Path | None = None, stdin: str = "") -> str:
    """Runs a host tool, and turns its failure into a MachineError."""
    try:
        done = subprocess.run(
            command, cwd=cwd, input=stdin, capture_output=True, text=True
        )
    except FileNotFoundError:
        raise MachineError(f"{command[0]} is missing: run `make packages`") from None
    if done.returncode != 0:
        words = " ".join(map(str, command))
        raise MachineError(f"`{words}` failed:\n{done.stderr.strip()}")
    return done.stdout
