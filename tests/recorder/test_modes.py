"""Overwriting, filters, the CPU budget and the doctor."""

import json
import re

import pytest

from tests.recorder.guests import boot, calls, gap_ns
from tests.support import flightpt, rows


@pytest.fixture(scope="module")
def guest(run_guest):
    return boot(run_guest, "modes.sh")


def test_overlapping_snapshots_hold_everything_once(guest):
    assert guest.calls("unwrapped", "first")["step"] == 71
    assert guest.calls("unwrapped-again", "first")["step"] == 71
    assert guest.calls("unwrapped-again", "second")["step"] == 72


@pytest.mark.parametrize("wraps", [1, 2, 3])
def test_a_wrapped_buffer_gives_its_newest_trace(guest, wraps):
    bundle = guest.bundle(f"wrapped-{wraps}")
    assert guest.calls(f"wrapped-{wraps}", f"wrapped-{wraps}")["step"] == 73
    gaps = gap_ns(bundle, cpu=0)
    assert gaps["overwritten"] > 0 and not gaps["mismatch"]


def test_only_the_cgroup_on_the_chosen_cpus_is_traced(guest):
    assert guest.calls("cgroup", "inside")["step"] == 81
    assert guest.calls("cgroup", "other-cpu")["step"] == 0
    (outside,) = rows("threads", guest.bundle("cgroup"), "--pid", guest.pid("outside"))
    assert outside["instructions"] == 0 and outside["on_cpu_ns"] > 0


def test_trace_is_shed_past_the_cpu_budget(guest):
    cpus = json.loads(guest.text("shed.json"))["cpus"]
    assert sum(cpu["shed_segments"] for cpu in cpus) > 0
    gaps = gap_ns(guest.bundle("shed"))
    assert gaps["shed"] > 0 and not gaps["mismatch"]


def under_load(guest, field):
    """The sums of a field of `threads`, over the recorder and over all."""
    threads = rows("threads", guest.bundle("load"))
    own = [row for row in threads if row["comm"].startswith("flightpt-")]
    return sum(row[field] for row in own), sum(row[field] for row in threads)


def test_most_of_the_recorders_own_time_is_dropped_and_nothing_else(guest):
    gaps = gap_ns(guest.bundle("load"))
    own_ns, _ = under_load(guest, "on_cpu_ns")
    assert own_ns / 2 < gaps["recorder"] < own_ns
    assert not gaps.keys() & {"lost", "shed", "mismatch"}
    for row in rows("threads", guest.bundle("load"), "--comm", "subject"):
        assert row["gaps"] == 0


def test_the_recorder_is_at_most_5_percent_of_what_it_stores_under_load(guest):
    load = rows("threads", guest.bundle("load"), "--comm", "subject")[0]
    if load["instructions"] / load["on_cpu_ns"] < 0.035:
        pytest.skip("the host starved the virtual CPUs, so their trace is mostly MTCs")
    own, everything = under_load(guest, "instructions")
    assert 0 < own <= 0.05 * everything


def test_doctor_says_how_long_a_ring_would_last(guest):
    said = guest.text("doctor.said")
    stored = float(re.search(r"([\d.]+) MiB/s stored", said)[1])
    code = float(re.search(r"Code: +([\d.]+) MiB", said)[1])
    seconds = float(re.search(r"([\d.]+) s in a ring of 100 MiB", said)[1])
    assert (stored - 0.01) * seconds <= 100 - code <= (stored + 0.01) * seconds * 1.1


def test_the_self_test_records_what_it_says(guest):
    said = guest.text("self-test.said")
    count, function = re.search(r"(\d+) calls of (\w+)", said).groups()
    bundle = guest.bundle("flightpt-self-test")
    flightpt("verify", bundle)
    assert calls(bundle, re.search(r"--pid (\d+)", said)[1])[function] == int(count)


def test_only_the_stricter_lockdown_stops_it_and_is_named(guest):
    assert guest.calls("integrity", "integrity")["step"] == 82
    assert guest.text("confidentiality.status") == "1\n"
    assert "lockdown=integrity" in guest.text("confidentiality.said")
