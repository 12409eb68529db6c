"""Copies of a program that hop between the CPUs, recorded in the virtual machine."""

import functools

from tests.support import flightpt, program, rows
from tools.project import RECORDER
from tools.vm import Machine

DETERMINISTIC = program("deterministic")
MACHINE = Machine(programs=["perf", RECORDER, DETERMINISTIC], modules=["dummy"])

# perf makes most of them, so that its own decoder can be asked about the same trace.
SCRIPT = r"""
modprobe dummy
record() { perf --buildid-dir /out/cache record -q "$@"; }
record -o user -e intel_pt//u -- sh -c 'deterministic & deterministic; wait'
record -o kernel --kcore -e intel_pt// -- deterministic
record -o untimed --per-thread -e intel_pt/tsc=0,mtc=0/u -- deterministic

date +%s > before
flightpt-rec run -o module.fpt -- ip link set dummy0 address 02:00:00:00:00:01 up
date +%s > after
"""


def recorded(run_guest, name):
    files = run_guest(MACHINE, SCRIPT).files
    bundle = files / f"{name}.fpt"
    if not bundle.exists():
        flightpt("import", files / name, "--buildid-dir", files / "cache", "-o", bundle)
    return bundle


@functools.cache
def listing(bundle, *options):
    return rows("insns", bundle, *options)


def copies(bundle):
    return [row["tid"] for row in rows("threads", bundle, "--comm", "deterministic")]
