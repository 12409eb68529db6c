"""The modelled hardware, judged by perf: flightpt takes no part in these tests."""

import collections
import re

import pytest

from tests.support import program, run, single_step
from tools.vm import Machine

COPIES = 3
SCRIPT = f"""
record() {{
    name=$1
    shift
    perf --buildid-dir /out/code record -q -a -m 256,2048 -o $name "$@" -- \\
        sh -c 'for i in $(seq {COPIES}); do deterministic & done; wait'
}}
record user -e intel_pt/mtc_period=6/u
record kernel -e intel_pt/mtc_period=6/ --kcore
record cycles -e intel_pt/cyc,noretcomp/u
pt-overflow 2000
record overflow -e intel_pt/mtc_period=6/u
"""


@pytest.fixture(scope="module")
def perf_script(run_guest):
    machine = Machine(programs=["perf", program("deterministic")])
    files = run_guest(machine, SCRIPT).files

    def decode(name, *options):
        perf = ["perf", "--buildid-dir", files / "code", "script"]
        return run(*perf, "-i", files / name, *options, errors="replace").stdout

    return decode


@pytest.mark.parametrize("recording", ["user", "kernel", "cycles"])
def test_perf_decodes_what_single_stepping_gives(perf_script, recording):
    truth = single_step(program("deterministic"))
    options = ["--itrace=i1i", "--comms=deterministic", "--fields=tid,ip"]
    threads = collections.defaultdict(list)
    for tid, ip in re.findall(
        r"(\d+) +(4\w{5})$", perf_script(recording, *options), re.M
    ):
        threads[tid].append(int(ip, 16))
    assert list(threads.values()) == [truth] * COPIES


@pytest.mark.parametrize("recording", ["user", "kernel", "cycles"])
def test_perf_finds_no_errors(perf_script, recording):
    assert perf_script(recording, "--itrace=e") == ""


def test_overflows_come_on_request(perf_script):
    errors = perf_script("overflow", "--itrace=e").splitlines()
    assert errors and all("Overflow packet" in error for error in errors)


def test_kernel_trace_has_padding_and_paging_packets(perf_script):
    dump = perf_script("kernel", "--dump-raw-trace", "--itrace=e")
    assert " PAD\n" in dump and " PIP 0x" in dump
