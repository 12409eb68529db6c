"""Time and memory on the synthesised bundles of a machine with 128 CPUs."""

import os
from pathlib import Path
from typing import Iterator

from tools.bench import recordings
from tools.bench.measure import cost, rows
from tools.bench.results import Result, Target
from tools.bench.workloads import Workload
from tools.project import FLIGHTPT

RAW_BYTES = 10 * 10**9
LAST = ["--last", "1ms"]
FUNCTION = "processCommand"


def _seeking_commands(bundle: Path) -> dict[str, list[str]]:
    end_ns = rows("timeline", bundle, *LAST)[-1]["time_ns"]
    commands = {"stack --at": ["stack", "--at", f"{end_ns}ns"], "crash": ["crash"]}
    for name in ("threads", "timeline", "calls", "insns", "top"):
        commands[f"{name} --last 1ms"] = [name, *LAST]
    return commands


def seeking(_: list[Workload]) -> Iterator[Result]:
    """Seeking in 10 GB of trace against a hundredth of it, in wall time"""
    bundles = [recordings.large_machine(size) for size in (RAW_BYTES // 100, RAW_BYTES)]
    commands = [_seeking_commands(bundle) for bundle in bundles]
    for label in commands[0]:
        short, long = (
            cost(FLIGHTPT, words[label][0], bundle, *words[label][1:]).wall_s
            for bundle, words in zip(bundles, commands)
        )
        detail = f"{long:.2f} s against {short:.2f} s"
        yield Result(label, long / short, Target(3, 1.5), detail)


def _reading_commands(bundle: Path) -> dict[str, list[str]]:
    return {
        **_seeking_commands(bundle),
        "info": ["info"],
        "threads": ["threads"],
        "top": ["top"],
        "latency": ["latency", FUNCTION],
        "export folded": ["export", "--format", "folded", "-o", os.devnull],
    }


def memory(_: list[Workload]) -> Iterator[Result]:
    """Peak memory on 10 GB of trace, and on a tenth of it"""
    bundles = [recordings.large_machine(size) for size in (RAW_BYTES // 10, RAW_BYTES)]
    commands = [_reading_commands(bundle) for bundle in bundles]
    for label in commands[0]:
        short, long = (
            cost(FLIGHTPT, words[label][0], bundle, *words[label][1:])
            for bundle, words in zip(bundles, commands)
        )
        detail = f"{short.peak_bytes / 1e6:.0f} MB on a tenth; {long.wall_s:.1f} s"
        yield Result(label, long.peak_bytes / 1e6, Target(1000, 256, "MB"), detail)
