"""The speed of decoding, on recordings of real programs."""

import json
import os
import statistics
import tempfile
from pathlib import Path
from typing import Any, Iterator

from tools.bench import recordings
from tools.bench.measure import cost, cost_once, instructions, output_of, rows
from tools.bench.results import Result, Target, check_counts_agree
from tools.bench.workloads import PYTHON, REDIS, Workload
from tools.project import BUILD, FLIGHTPT

# perf prints a few million instructions a second, so it gets a shorter recording.
SHRINK_FOR_PERF = 50
# perf reports mismatches where libipt has none, and skips instructions at each.
PERF_TOLERANCE = 0.01
HTR_WINDOW = "100ms"


def against_libipt(workloads: list[Workload]) -> Iterator[Result]:
    """`threads -j 1` against libipt's block decoder, in CPU time"""
    ratios = []
    for cycles in (False, True):
        for workload in workloads:
            result = _against_libipt(recordings.bundle(workload, cycles))
            ratios.append(result.value)
            yield result
    yield Result("geometric mean", statistics.geometric_mean(ratios), Target(15, 30))


def _libipt(bundle: Path) -> Any:
    return json.loads(output_of(BUILD / "bench/libipt-blocks", bundle))


def _against_libipt(bundle: Path) -> Result:
    peer = _libipt(bundle)
    count = instructions(bundle)
    check_counts_agree(bundle.stem, count, peer["instructions"])
    ours = cost(FLIGHTPT, "threads", bundle, "-j", 1).cpu_s
    detail = (
        f"{count / ours / 1e6:,.0f} against {count / peer['cpu_s'] / 1e6:,.0f} M/s; "
        f"{count:,} instructions, libipt {peer['instructions'] - count:+,}"
    )
    return Result(bundle.stem, peer["cpu_s"] / ours, Target(9, 30), detail)


def parallel(workloads: list[Workload]) -> Iterator[Result]:
    """`threads -j 2` against `-j 1`, in wall time"""
    for workload in workloads:
        bundle = recordings.bundle(workload)
        yield _parallel(workload.name, bundle)
        thread = max(rows("threads", bundle), key=lambda row: int(row["instructions"]))
        yield _parallel(f"{workload.name}, one thread", bundle, "--tid", thread["tid"])
        with tempfile.TemporaryDirectory() as work:
            cpu = max((0, 1), key=lambda cpu: instructions(bundle, "--cpu", cpu))
            output_of(FLIGHTPT, "cut", bundle, "--cpu", cpu, "-o", f"{work}/cut")
            yield _parallel(f"{workload.name}, one CPU", f"{work}/cut")


def _parallel(label: str, *arguments: object) -> Result:
    one, two = (cost(FLIGHTPT, "threads", *arguments, "-j", n).wall_s for n in (1, 2))
    return Result(label, one / two, Target(1.7, 1.9), f"{two:.3f} s")


def most_called_function(bundle: Path, *selection: str) -> str:
    busiest = max(rows("top", bundle, *selection), key=lambda row: int(row["calls"]))
    return str(busiest["function"])


def analysis(workloads: list[Workload]) -> Iterator[Result]:
    """`top`, `latency` and `export --format folded` against `threads`, in CPU time"""
    for workload in workloads:
        bundle = recordings.bundle(workload)
        base = cost(FLIGHTPT, "threads", bundle, "-j", 1).cpu_s
        for command, *options in (
            ["top"],
            ["latency", most_called_function(bundle)],
            ["export", "--format", "folded", "-o", os.devnull],
        ):
            ours = cost(FLIGHTPT, command, bundle, *options, "-j", 1).cpu_s
            label = f"{workload.name} {command}"
            yield Result(label, ours / base, Target(2.5, 1.5), f"{ours:.3f} s")


def against_perf(workloads: list[Workload]) -> Iterator[Result]:
    """`calls` and `insns` against `perf script`, on one trace, in CPU time"""
    for workload in (each for each in workloads if each in (PYTHON, REDIS)):
        recording = recordings.perf_recording(workload, SHRINK_FOR_PERF)
        bundle = recordings.imported(recording)
        perf = ["perf", "--buildid-dir", recording / "code", "script"]
        perf += ["-i", recording / "data"]
        count = instructions(bundle)
        check_counts_agree(workload.name, count, _libipt(bundle)["instructions"])
        check_counts_agree(workload.name, count, _perf_count(perf), PERF_TOLERANCE)
        for command, option in (("calls", "--call-trace"), ("insns", "--itrace=i1i")):
            theirs = cost(*perf, option).cpu_s
            ours = cost(FLIGHTPT, command, bundle, "-j", 1).cpu_s
            label = f"{workload.name} {command}"
            detail = f"{ours:.2f} s against {theirs:.1f} s"
            yield Result(label, theirs / ours, Target(10, 30), detail)


def _perf_count(perf: list[object]) -> int:
    step = 1000
    return step * output_of(*perf, f"--itrace=i{step}i", "--fields=ip").count("\n")


def every_command(_: list[Workload]) -> Iterator[Result]:
    """The other commands on a small bundle and a large one, in wall time"""
    for shrink in (SHRINK_FOR_PERF, 1):
        bundle = recordings.bundle(REDIS, shrink=shrink)
        slowest = rows("latency", bundle, "processCommand")[0]["id"]
        commands = [["info"], ["verify"], ["timeline"], ["calls"], ["why", slowest]]
        commands += [["order", "processCommand", "redisGetReply"]]
        for command, *options in commands:
            wall_s = cost(FLIGHTPT, command, bundle, *options).wall_s
            yield Result(f"{bundle.stem} {command}", wall_s, None)
        yield from _writing_commands(bundle)
        yield _importing(recordings.perf_recording(REDIS, shrink))


def _writing_commands(bundle: Path) -> Iterator[Result]:
    commands = {"report": ["report"], "cut": ["cut", "--comm", "redis-server"]}
    for name in ("perfetto", "chrome", "lldb", "perf"):
        commands[f"export {name}"] = ["export", "--format", name]
    # It writes over 100 bytes for each instruction, so it gets a selection.
    commands["export htr"] = ["export", "--format", "htr", "--last", HTR_WINDOW]
    for label, (command, *options) in commands.items():
        yield _writing(f"{bundle.stem} {label}", command, bundle, *options)


def _importing(recording: Path) -> Result:
    code = "--buildid-dir", recording / "code"
    return _writing(f"{recording.stem} import", "import", recording / "data", *code)


def _writing(label: str, *arguments: object) -> Result:
    with tempfile.TemporaryDirectory() as work:
        wall_s = cost_once(FLIGHTPT, *arguments, "-o", f"{work}/output").wall_s
    return Result(label, wall_s, None)


def cursor(_: list[Workload]) -> Iterator[Result]:
    """The library's cursor over every instruction, on one core, in CPU time"""
    for shrink in (SHRINK_FOR_PERF, 1):
        bundle = recordings.bundle(REDIS, shrink=shrink)
        count = instructions(bundle)
        for direction in ("forwards", "backwards"):
            command = BUILD / "bench/cursor", bundle, direction
            label = f"{bundle.stem} {direction}"
            check_counts_agree(label, int(output_of(*command)), count)
            cpu_s = cost(*command).cpu_s
            yield Result(label, cpu_s, None, f"{count / cpu_s / 1e6:,.0f} M/s")
