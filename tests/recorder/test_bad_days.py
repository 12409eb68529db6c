"""Nothing that was written is lost, and every hole has its cause."""

import json

import pytest

from tests.recorder.guests import KERNELS, boot, calls, gap_ns, wall_s
from tests.support import flightpt, program, rows, single_step


@pytest.fixture(scope="module", params=KERNELS)
def settings(request, tmp_path_factory):
    disk = tmp_path_factory.getbasetemp() / f"ring-{request.param}.img"
    return {"kernel": request.param, "disk": disk}


@pytest.fixture(scope="module")
def day(run_guest, settings):
    programs = ["perf", "/usr/bin/setpriv"]
    return boot(run_guest, "bad_days.sh", programs, modules=["overlay"], **settings)


@pytest.fixture(scope="module")
def next_day(run_guest, settings, day):
    programs = [program("deterministic")]
    unstable = {"kernel_arguments": "tsc=unstable", **settings}
    return boot(run_guest, "next_boot.sh", programs, **unstable)


@pytest.mark.parametrize(
    "process, function, count",
    [
        ("brief", "step", 11),
        ("deleted", "step", 12),
        ("old", "step", 13),
        ("new", "other_step", 14),
        ("rewritten", "step", 15),
    ],
)
def test_a_process_decodes_with_the_file_that_it_ran(day, process, function, count):
    assert day.calls("code", process)[function] == count


def test_two_containers_keep_their_own_file_at_one_path(day):
    bundle = day.bundle("code")
    apps = [row for row in rows("threads", bundle) if row["comm"] == "app"]
    found = [calls(bundle, app["pid"]) for app in apps]
    assert sorted((each["step"], each["other_step"]) for each in found) == [
        (0, 17),
        (16, 0),
    ]
    assert [app["inner_pid"] for app in apps] == [1, 1]
    assert not gap_ns(bundle).keys() & {"missing code", "mismatch"}


def test_another_overlays_file_is_not_taken_for_one_that_is_gone(day):
    assert day.calls("namesakes", "layered")["step"] == 19
    bundle, pid = day.bundle("namesakes"), day.pid("namesake")
    gaps = rows("timeline", bundle, "--pid", pid, "--event", "gap")
    assert {gap["cause"] for gap in gaps} == {"missing code"}


def test_code_is_copied_at_an_ordinary_priority(day):
    threads = set(day.text("priorities").splitlines())
    assert {"(flightpt-cpu0) -20", "(flightpt-copy) 0"} <= threads
    assert "(flightpt-copy) -20" not in threads


def test_a_file_that_hangs_holds_up_nothing_else(day):
    assert day.calls("hang", "beside-hang")["other_step"] == 18


@pytest.mark.parametrize("process", ["before-step", "after-step"])
def test_wall_times_are_right_on_both_sides_of_a_step(day, process):
    events = rows("timeline", day.bundle("clock"), "--pid", day.pid(process))
    assert 0 <= wall_s(events[0]["wall"]) - int(day.text(f"{process}.time")) < 30


def test_a_cpu_is_traced_before_and_after_it_was_offline(day):
    assert day.calls("offline", "before-offline")["step"] == 31
    assert day.calls("offline", "back-online")["step"] == 32
    assert gap_ns(day.bundle("offline"), cpu=1)["offline"] > 0.4e9
    assert not gap_ns(day.bundle("offline"), cpu=0)["offline"]


@pytest.mark.parametrize("cpu", [0, 1])
def test_every_cpu_resumes_after_a_stall(day, cpu):
    assert gap_ns(day.bundle("stall"), cpu)["lost"] > 0
    assert json.loads(day.text("stall.json"))["cpus"][cpu]["trace_losses"] > 0
    assert day.calls("stall", f"after-stall-{cpu}")["step"] == 41
    assert not gap_ns(day.bundle("stall"), cpu)["mismatch"]


def test_the_hardware_never_overwrites_unread_trace(run_guest):
    stalls = boot(run_guest, "stalls.sh")
    assert json.loads(stalls.text("stalls.json"))["cpus"][1]["trace_losses"] >= 10
    for cpu in rows("info", stalls.bundle("stalls"), "--coverage"):
        assert cpu["time_corrections"] == 0
        assert "mismatch" not in cpu["gap_ns"]


def test_a_full_disk_costs_only_its_own_time(day):
    assert day.calls("full", "before-full")["step"] == 51
    assert day.calls("full", "after-full")["step"] == 52
    assert gap_ns(day.bundle("full"))["lost"] > gap_ns(day.bundle("stall"))["lost"]
    assert "No space left on device" in day.text("recorder.log")
    assert not gap_ns(day.bundle("full")).keys() & {"damaged", "mismatch"}


def assert_holds_all_but_the_last_second(bundle, day, beater):
    beats = [int(line) for line in day.text(f"{beater}.times").split()]
    due = sum(time < beats[-1] - 1e9 for time in beats)
    assert 0 < due <= calls(bundle, day.pid(beater))["step"] <= len(beats) + 1
    assert not gap_ns(bundle).keys() & {"damaged", "mismatch"}


@pytest.mark.parametrize("round", [1, 2])
def test_pack_recovers_what_a_killed_recorder_left(day, round):
    bundle = day.bundle(f"killed-{round}")
    assert_holds_all_but_the_last_second(bundle, day, f"beat-{round}")


def test_a_restart_keeps_the_old_recording(day):
    assert day.bundle("restarted").read_bytes() == day.bundle("killed-1").read_bytes()


def test_a_ring_on_disk_survives_a_power_cut_and_the_next_boot(day, next_day):
    bundle = next_day.bundle("power-cut")
    assert_holds_all_but_the_last_second(bundle, day, "beat-cut")
    flightpt("verify", bundle)
    assert next_day.bundle("rebooted").read_bytes() == bundle.read_bytes()


@pytest.mark.parametrize("copy", [1, 2, 3, 4])
def test_threads_are_exact_with_an_unstable_tsc(next_day, copy):
    pid = next_day.pid(f"copy-{copy}")
    listing = rows("insns", next_day.bundle("unstable"), "--pid", pid, "--no-events")
    expected = single_step(program("deterministic"))
    assert [int(row["ip"], 16) for row in listing[-len(expected) :]] == expected


@pytest.mark.parametrize(
    "attempt, reason, remedy",
    [
        ("busy", "Intel PT is already in use", "perf"),
        ("no-rawio", "/proc/kcore", "--user"),
        ("masked-kcore", "/proc/kcore", "--user"),
    ],
)
def test_it_says_why_it_cannot_record_and_how_to_go_on(day, attempt, reason, remedy):
    assert day.text(f"{attempt}.status") == "1\n"
    *_, first, second = day.text(f"{attempt}.said").splitlines()
    assert reason in first and remedy in second
