"""What the recorder costs."""

import json
import re
import statistics
import tempfile
from typing import Iterator

from tools.bench import recordings
from tools.bench.measure import output_of, rows
from tools.bench.results import Result, Target
from tools.bench.workloads import Workload
from tools.project import BUILD, RECORDER

ROUND_TRIPS = 100_000
PING_PONG = ["taskset", "-c", "0", "perf", "bench", "sched", "pipe", "-l", ROUND_TRIPS]
SWITCH_ROUNDS = 7


def draining(workloads: list[Workload]) -> Iterator[Result]:
    """From AUX bytes to ring file against bare zstd level 1, in CPU time"""
    for workload in workloads:
        with tempfile.TemporaryDirectory() as ring:
            bundle = recordings.bundle(workload)
            times = json.loads(output_of(BUILD / "bench/drain", bundle, ring))
        ratio = times["recorder_cpu_s"] / times["zstd_cpu_s"]
        detail = f"{times['raw_bytes'] / times['recorder_cpu_s'] / 1e6:.0f} MB/s"
        yield Result(workload.name, ratio, Target(1.25, 1.05), detail)


def switching(_: list[Workload]) -> Iterator[Result]:
    """Cost added to a context switch on this kernel, against `perf record`"""
    perf = "perf record -q -a --switch-events -e sched:sched_waking".split()
    with tempfile.TemporaryDirectory() as work:
        wrappers: list[list[object]] = [
            [],
            [RECORDER, "run", "--no-pt", "-o", f"{work}/bundle", "--"],
            [*perf, "-o", f"{work}/perf.data", "--"],
        ]
        # Interleaved, so that a change in the host's load hits all three alike.
        rounds = [list(map(_switch_ns, wrappers)) for _ in range(SWITCH_ROUNDS)]
    bare, ours, theirs = (float(statistics.median(times)) for times in zip(*rounds))
    detail = f"+{ours - bare:.0f} ns against +{theirs - bare:.0f} ns, on {bare:.0f} ns"
    yield Result(
        "pipe ping-pong", (ours - bare) / (theirs - bare), Target(0.5, 0.3), detail
    )


def _switch_ns(wrapper: list[object]) -> float:
    report = output_of(*wrapper, *PING_PONG)
    return float(re.findall(r"([\d.]+) usecs/op", report)[0]) * 1000 / 2


def size(workloads: list[Workload]) -> Iterator[Result]:
    """Stored trace against perf's, for the same workload"""
    for workload in workloads:
        theirs = (recordings.perf_recording(workload) / "data/data").stat().st_size
        ours = rows("info", recordings.streamed_bundle(workload))[0]["stored_bytes"]
        detail = f"{ours / 1e6:.1f} MB against {theirs / 1e6:.1f} MB"
        yield Result(workload.name, theirs / ours, Target(2.5, 5), detail)
