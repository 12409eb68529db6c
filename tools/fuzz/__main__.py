"""Fuzzes each target in turn. The corpus grows from run to run."""

import argparse
import os
import re
import sys
from math import ceil
from pathlib import Path

from tools.fuzz.runner import fuzz
from tools.fuzz.seeds import TARGETS
from tools.project import CACHE


def fuzz_for(name: str, folder: Path, seconds: int) -> tuple[int, int, float]:
    """Gives the exit status, the runs and the CPU time. libFuzzer counts wall time."""
    status, runs, cpu_s, before = 0, 0, 0.0, sum(os.times()[2:4])
    while status == 0 and cpu_s < seconds:
        status, log = fuzz(name, folder, f"-max_total_time={ceil(seconds - cpu_s)}")
        runs += sum(map(int, re.findall(r"number_of_executed_units: (\d+)", log)))
        cpu_s = sum(os.times()[2:4]) - before
    return status, runs, cpu_s


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tools.fuzz", description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="of CPU, each")
    parser.add_argument("targets", nargs="*", help=", ".join(TARGETS))
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"there is no target {unknown.pop()}")
    failures = 0
    for name in arguments.targets or TARGETS:
        folder = CACHE / "fuzz" / name
        status, runs, cpu_s = fuzz_for(name, folder, arguments.seconds)
        verdict = f"FAILED, see {folder}/log" if status else "no finding"
        print(f"{name}: {runs} runs in {cpu_s:.0f} s of CPU: {verdict}", flush=True)
        failures += status != 0
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
