"""Copies of a deterministic program migrate between CPUs, and each decodes exactly."""

import collections
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.recorded import decoded
from tests.support import flightpt, program, rows, run, single_step
from tools.project import FLIGHTPT, RECORDER
from tools.vm import Machine

COPIES = 5
ROUNDS = 24  # In deterministic.c.
GUEST_ONLY_PATH = "/only/in/the/guest/deterministic"
ALL_AT_ONCE = [f"{GUEST_ONLY_PATH} &"] * COPIES + ["wait"]
SCRIPT = (
    decoded.record("user", ALL_AT_ONCE, "--user")
    + decoded.record("kernel", ALL_AT_ONCE)
    + decoded.record("cycles", ALL_AT_ONCE, "--user --resolution cycle")
    + "pt-overflow 3000\n"
    + decoded.record("overflow", ALL_AT_ONCE, "--user")
)
WHOLE_RECORDINGS = ["user.fpt", "kernel.fpt", "cycles.fpt"]
ITS_THREADS = ["--comm", "deterministic"]
NOBODY = 65534


@pytest.fixture(
    scope="module",
    params=[(2, "6.1"), (4, "6.12")],
    ids=lambda param: f"{param[0]}-cpus-linux-{param[1]}",
)
def machine(request):
    cpus, kernel = request.param
    files = {GUEST_ONLY_PATH: program("deterministic")}
    return Machine([RECORDER], files, cpus=cpus, kernel=kernel, coarse_mtc=cpus == 4)


@pytest.fixture(scope="module")
def bundles(run_guest, machine):
    return run_guest(machine, SCRIPT).files


@pytest.fixture(scope="module")
def truth():
    return single_step(program("deterministic"))


@pytest.mark.parametrize("name", WHOLE_RECORDINGS)
def test_each_copy_decodes_to_what_single_stepping_gives(bundles, truth, name):
    threads = decoded.user_addresses(bundles / name, *ITS_THREADS)
    assert [addresses == truth for addresses in threads.values()] == [True] * COPIES


def test_each_copy_is_seen_on_the_cpus_that_it_moved_to(bundles, machine):
    visits = collections.defaultdict(list)
    name = "copy_into_fresh_pages"
    for row in decoded.rows_with(name, "timeline", bundles / "user.fpt", *ITS_THREADS):
        if row["event"] == "call":
            visits[row["tid"]].append(row["cpu"])
    # Each round ends with a move to CPU round % 4, which fails if there is none.
    expected = [min(number % 4, machine.cpus - 1) for number in range(ROUNDS - 1)]
    assert [cpus[1:] for cpus in visits.values()] == [expected] * COPIES


def test_threads_counts_the_instructions(bundles, truth):
    threads = rows("threads", bundles / "user.fpt", *ITS_THREADS)
    assert [thread["instructions"] for thread in threads] == [len(truth)] * COPIES


@pytest.mark.parametrize("name", WHOLE_RECORDINGS)
def test_all_code_fits_and_takes_the_fast_path(bundles, name):
    decoded.assert_all_code_fits(bundles / name)
    decoded.assert_verifies_on_the_fast_path(bundles / name)


def test_the_kernel_is_in_the_trace_unless_left_out(bundles):
    name = "__x64_sys_sched_setaffinity"
    assert (
        decoded.call_counts(bundles / "kernel.fpt", *ITS_THREADS)[name]
        == ROUNDS * COPIES
    )
    assert name not in decoded.call_counts(bundles / "user.fpt")


@pytest.mark.parametrize("name", ["user.fpt", "kernel.fpt"])
def test_the_timeline_is_in_tsc_order_for_any_number_of_workers(bundles, name):
    alone, together = (
        flightpt("timeline", bundles / name, "--json", "-j", workers).stdout
        for workers in (1, 5)
    )
    times = [int(tsc) for tsc in re.findall(r'"tsc": ?"(\d+)"', alone)]
    assert len(times) == alone.count("\n") > 1000
    assert all(earlier <= later for earlier, later in zip(times, times[1:]))
    assert hash(together) == hash(alone)  # A diff of the two would take minutes.


def test_anyone_can_decode_it_without_the_binaries(bundles, truth):
    assert not Path(GUEST_ONLY_PATH).exists()
    as_nobody = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    # pytest's own temporary folders are closed to other users.
    with tempfile.TemporaryDirectory() as folder:
        for source in (FLIGHTPT, bundles / "user.fpt"):
            os.chmod(shutil.copy(source, folder), 0o555)
        os.chmod(folder, 0o555)
        command = ["./flightpt", "insns", "user.fpt", "--json", *ITS_THREADS]
        options = as_nobody if os.geteuid() == 0 else {}
        listing = run(*command, cwd=folder, env={}, **options).stdout
    assert (
        listing
        == flightpt("insns", bundles / "user.fpt", "--json", *ITS_THREADS).stdout
    )
    assert listing.count('"ip"') >= COPIES * len(truth)


def test_an_overflow_is_a_gap_and_nothing_is_invented(bundles, truth):
    bundle = bundles / "overflow.fpt"
    assert decoded.gap_causes(bundle)["overflow"] > 10
    decoded.assert_all_code_fits(bundle)
    assert rows("verify", bundle)[0]["ok"]
    threads = decoded.user_addresses(bundle, *ITS_THREADS)
    assert len(threads) == COPIES
    for addresses in threads.values():
        assert len(truth) / 2 < len(addresses) < len(truth)
        remaining = iter(truth)
        assert all(address in remaining for address in addresses)
