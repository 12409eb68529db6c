"""Times flightpt beside its peers, and prints each ratio against its target."""

import argparse
import sys

from tools.bench import decoding, recorder, scale
from tools.bench.workloads import WORKLOADS
from tools.vm import MachineError

ROWS = {
    "libipt": decoding.against_libipt,
    "parallel": decoding.parallel,
    "analysis": decoding.analysis,
    "perf": decoding.against_perf,
    "commands": decoding.every_command,
    "cursor": decoding.cursor,
    "seek": scale.seeking,
    "memory": scale.memory,
    "drain": recorder.draining,
    "switch": recorder.switching,
    "size": recorder.size,
}


def parse_names() -> list[str]:
    known = [*ROWS, *(workload.name for workload in WORKLOADS)]
    parser = argparse.ArgumentParser(prog="python3 -m tools.bench", description=__doc__)
    parser.add_argument(
        "names", nargs="*", help=f"rows and workloads to keep: {', '.join(known)}"
    )
    names: list[str] = parser.parse_args().names
    for name in set(names) - set(known):
        parser.error(f"{name} is none of {', '.join(known)}")
    return names


def main() -> None:
    names = parse_names()
    workloads = [each for each in WORKLOADS if each.name in names] or WORKLOADS
    for name in [name for name in ROWS if name in names] or ROWS:
        print(f"{name}: {ROWS[name].__doc__}", flush=True)
        for result in ROWS[name](workloads):
            print(result, flush=True)


try:
    main()
except MachineError as error:
    sys.exit(f"virtual machine: {error}")
