"""Time and memory on the synthesised bundles of a machine with 128 CPUs."""

import os
from typing import Iterator

from tools.bench import recordings
from tools.bench.measure import Cost, cost
from tools.bench.results import Result, Target
from tools.bench.workloads import Workload
from tools.project import FLIGHTPT

RAW_BYTES = 10 * 10**9
SEEKING = [
    "stack --at end-1ms",
    "crash",
    *(f"{name} --last 1ms" for name in "threads timeline calls insns top".split()),
]
READING_ALL = [
    "info --coverage",
    "threads",
    "top",
    "latency processCommand",
    f"export -f folded -o {os.devnull}",
]


def _cost(command: str, raw_bytes: int) -> Cost:
    name, *options = command.split()
    return cost(FLIGHTPT, name, recordings.large_machine(raw_bytes), *options)


def seeking(_: list[Workload]) -> Iterator[Result]:
    """Seeking in 10 GB of trace against a hundredth of it, in wall time"""
    for command in SEEKING:
        short = _cost(command, RAW_BYTES // 100).wall_s
        long = _cost(command, RAW_BYTES).wall_s
        detail = f"{long:.2f} s against {short:.2f} s"
        yield Result(command, long / short, Target(3, 1.5), detail)


def memory(_: list[Workload]) -> Iterator[Result]:
    """Peak memory on 10 GB of trace, and on a tenth of it"""
    for command in SEEKING + READING_ALL:
        short, long = _cost(command, RAW_BYTES // 10), _cost(command, RAW_BYTES)
        detail = f"{short.peak_bytes / 1e6:.0f} MB on a tenth; {long.wall_s:.1f} s"
        yield Result(command, long.peak_bytes / 1e6, Target(1000, 256, "MB"), detail)
