"""Every way to read a bundle."""

import functools
import resource

from tests.golden.files import RECORDED
from tests.support import flightpt, rows

PRINTERS = [
    "info",
    "info --coverage",
    "verify",
    "threads",
    "timeline",
    "timeline --side-by-side --tid TID",
    "insns --tail 300 --symbols -d -s",
    "calls",
    "stack --at end",
    "top",
    "latency descend",
    "crash",
    "order descend scramble",
]
WRITERS = [
    "report",
    "cut",
    "cut --cpu 1",
    *(f"export --format {name}" for name in ["perfetto", "chrome", "folded"]),
    "export --format htr --tid TID",
    *(f"export --format {name}" for name in ["lldb", "perf"]),
]


@functools.cache
def program_tid():
    return rows("threads", RECORDED, "--comm", "deterministic")[0]["tid"]


def words(line, bundle):
    command, *rest = line.replace("TID", str(program_tid())).split()
    return [command, bundle, *rest]


def invoke(line, bundle, *more, **options):
    return flightpt(*words(line, bundle), *more, **options)


def capped(mebibytes):
    """Options for a command under `ulimit -v`, with ten seconds of CPU time."""

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (mebibytes << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    return {"preexec_fn": limit}
