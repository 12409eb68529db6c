"""Runs commands and says what they cost."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from typing import Any

from tools.project import FLIGHTPT

MOST_RUNS = 5
ENOUGH_SECONDS = 3


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    wall_s: float
    peak_bytes: int


def output_of(*command: object) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True)
    _check(words, done.returncode, done.stderr)
    return done.stdout


def rows(*arguments: object) -> list[Any]:
    lines = output_of(FLIGHTPT, *arguments, "--json").splitlines()
    return [json.loads(line) for line in lines]


def instructions(bundle: object, *selection: object) -> int:
    return sum(thread["instructions"] for thread in rows("threads", bundle, *selection))


def cost(*command: object) -> Cost:
    """The best times of a few runs, since noise only adds, and the worst memory."""
    runs: list[Cost] = []
    while len(runs) < MOST_RUNS and sum(run.wall_s for run in runs) < ENOUGH_SECONDS:
        runs.append(cost_once(*command))
    return Cost(
        min(run.cpu_s for run in runs),
        min(run.wall_s for run in runs),
        max(run.peak_bytes for run in runs),
    )


def cost_once(*command: object) -> Cost:
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        wall_s = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        _check(words, child.returncode, errors.read())
    return Cost(usage.ru_utime + usage.ru_stime, wall_s, usage.ru_maxrss * 1024)


def _check(words: list[str], status: int, errors: str) -> None:
    if status != 0:
        sys.exit(f"`{' '.join(words)}` exited with {status}:\n{errors}")
