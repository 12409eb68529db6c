"""Makes each recording once, and keeps it in the cache."""

import functools
import sys
import tempfile
from pathlib import Path
from typing import Callable

from tools.bench.measure import output_of
from tools.bench.workloads import REDIS, REDIS_CLIENT, Workload
from tools.project import BUILD, CACHE, FLIGHTPT, RECORDER

FOLDER = CACHE / "bench"
LARGE_MACHINE_CPUS = 128
# Nothing is compressed until the end, so the recorder adds little to the trace.
UNDISTURBED = "--overwrite --buffer 256M --size 2G"


def bundle(workload: Workload, cycles: bool = False, shrink: int = 1) -> Path:
    resolution = "--resolution cycle" if cycles else ""
    record = f"flightpt-rec run -o result {UNDISTURBED} {resolution} --"
    name = _name(workload, shrink) + ("-cyc.fpt" if cycles else ".fpt")
    return _record(name, workload, RECORDER, _script(workload, record, shrink))


def streamed_bundle(workload: Workload) -> Path:
    """Recorded as by default, with the recorder compressing beside the workload."""
    script = _script(workload, "flightpt-rec run -o result --", shrink=1)
    return _record(f"{workload.name}-streamed.fpt", workload, RECORDER, script)


def perf_recording(workload: Workload, shrink: int = 1) -> Path:
    """A folder with perf's `data`, and its copies of the binaries in `code`."""
    record = (
        "mkdir result; perf --buildid-dir /out/result/code record -q -a --kcore "
        "-m 256,16384 -e intel_pt// -o result/data --"
    )
    name = _name(workload, shrink) + ".perf"
    return _record(name, workload, "perf", _script(workload, record, shrink))


def imported(recording: Path) -> Path:
    def make(path: Path) -> None:
        # perf copies no library without a build id. The guest ran this host's.
        code = ["--buildid-dir", str(recording / "code"), "--sysroot", "/"]
        output_of(FLIGHTPT, "import", recording / "data", *code, "-o", path)

    return _cached(recording.name + ".fpt", make)


def large_machine(raw_bytes: int) -> Path:
    script = f"""{REDIS.setup}
        {REDIS_CLIENT} -l -n 500 >/dev/null & sleep 1
        flightpt-rec run -o result {UNDISTURBED} --for 3s
    """
    source = _record("redis-steady.fpt", REDIS, RECORDER, script)
    multiply = [BUILD / "bench/multiply", source, LARGE_MACHINE_CPUS, raw_bytes]
    name = f"large-{raw_bytes // 10**6}MB.fpt"
    return _cached(name, functools.partial(output_of, *multiply))


def _name(workload: Workload, shrink: int) -> str:
    return workload.name if shrink == 1 else f"{workload.name}-by-{shrink}"


def _script(workload: Workload, record: str, shrink: int) -> str:
    script = f"{workload.setup}\n{record} {workload.command} >/dev/null"
    return script.replace("{size}", str(max(1, workload.size // shrink)))


def _record(name: str, workload: Workload, tool: str | Path, script: str) -> Path:
    def make(path: Path) -> None:
        run = workload.machine(tool).run(script, path.parent)
        if run.status != 0:
            sys.exit(f"cannot record {name}:\n{run.output}")

    return _cached(name, make)


def _cached(name: str, make: Callable[[Path], object]) -> Path:
    path = FOLDER / name
    if not path.exists():
        print(f"Making {path}", file=sys.stderr)
        FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as work:
            make(Path(work) / "result")
            (Path(work) / "result").rename(path)
    return path
