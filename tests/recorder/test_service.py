"""The service on this machine's own kernel, with --no-pt."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import time

import pytest

from tests.support import flightpt, program, rows, run
from tools.project import BUILD, RECORDER, ROOT

SUBJECT = program("subject")
ON_ONE_CPU = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@pytest.fixture(autouse=True, scope="module")
def privileged():
    if os.geteuid() != 0 or os.stat("/proc/self/ns/pid").st_ino != 0xEFFFFFFC:
        pytest.skip("recording takes root, outside any pid namespace")


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def status(ring, *flags, status=None):
    return run(RECORDER, "status", "--ring", ring, *flags, status=status)


@contextlib.contextmanager
def service(folder, *flags, recorder=(RECORDER,), **options):
    command = [*recorder, "run", "--no-pt", "--ring", folder / "ring", *flags]
    with subprocess.Popen(command, **options) as recorder:
        try:
            eventually(lambda: status(folder / "ring").returncode == 0)
            yield recorder
            recorder.terminate()
            assert recorder.wait(60) in (0, -signal.SIGKILL)
        finally:
            recorder.kill()


def spooled(folder):
    return sorted(folder.glob("ring-spool/*.fpt"))


def trigger(bundle):
    return rows("info", bundle)[0]["trigger"]["text"]


def subject_named(name, folder):
    if not (folder / name).exists():
        (folder / name).symlink_to(SUBJECT)
    return folder / name


def crash(name, folder):
    run(subject_named(name, folder), "crash", 16, status=-signal.SIGSEGV)


def test_scheduling_alone_decodes_to_threads_and_a_timeline(tmp_path):
    bundle, before = tmp_path / "a.fpt", time.time()
    copy = subject_named("ping-ponger", tmp_path)
    run(
        RECORDER,
        "run",
        "--no-pt",
        "-o",
        bundle,
        "--",
        *ON_ONE_CPU,
        copy,
        "ping-pong",
        500,
    )
    elapsed_s = time.time() - before

    parent, child = (row["tid"] for row in rows("threads", bundle, "--comm", copy.name))
    events = rows("timeline", bundle, "--event", "switch")
    times = [event["time_ns"] for event in events]
    assert times == sorted(times) and times[-1] < elapsed_s * 1e9
    for tid in parent, child:
        assert sum(event["to_tid"] == tid for event in events) >= 500
    assert bundle.stat().st_mode & 0o777 == 0o600


def test_a_sleep_is_as_long_as_it_was(tmp_path):
    script = "import os, time; print(os.getpid()); time.sleep(0.5)"
    record = [RECORDER, "run", "--no-pt", "-o", tmp_path / "a.fpt"]
    pid = run(*record, "/usr/bin/python3", "-c", script).stdout
    events = rows("timeline", tmp_path / "a.fpt", "--event", "switch,wake")
    wakes = [e for e in events if e["event"] == "wake" and e["to_tid"] == int(pid)]
    longest = max(b["time_ns"] - a["time_ns"] for a, b in zip(wakes, wakes[1:]))
    assert 0.5e9 <= longest <= rows("info", tmp_path / "a.fpt")[0]["duration_ns"]


def test_the_recorder_does_without_huge_pages_but_its_command_does_not(tmp_path):
    show = ["sh", "-c", "grep -h THP_enabled /proc/$PPID/status /proc/self/status"]
    said = run(RECORDER, "run", "--no-pt", "-o", tmp_path / "a", "--", *show).stdout
    assert said.split()[1::2] == ["0", run(*show).stdout.split()[-1]]


def test_status_succeeds_only_while_recording(tmp_path):
    ring = tmp_path / "ring"
    assert "flightpt_recording 0\n" in status(ring, "--prometheus", status=1).stdout
    with service(tmp_path, "--size", "32M") as recorder:
        report = json.loads(status(ring, "--json").stdout)
        assert (report["pid"], report["ring_size_bytes"]) == (recorder.pid, 32 << 20)
        assert len(report["cpus"]) == os.sysconf("SC_NPROCESSORS_ONLN")
        assert 0 < report["cpus"][0]["history_seconds"] < 60
        metrics = status(ring, "--prometheus").stdout
        assert "flightpt_recording 1\n" in metrics
        assert 'flightpt_switches_total{cpu="0"} ' in metrics
        recorder.kill()
        recorder.wait()
        assert "no recorder is recording" in status(ring, status=1).stderr


def test_systemd_is_told_once_it_records(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(60)
        with service(tmp_path, env={"NOTIFY_SOCKET": str(tmp_path / "notify")}):
            assert manager.recv(100) == b"READY=1"


def test_the_shipped_configuration_is_accepted(tmp_path):
    with service(tmp_path, "--config", ROOT / "recorder/recorder.conf"):
        assert "Recording (no-pt)" in status(tmp_path / "ring").stdout


def test_a_snapshot_goes_through_a_pipe_and_a_stuck_one_holds_up_nothing(tmp_path):
    snap = [RECORDER, "snap", "--ring", tmp_path / "ring"]
    with service(tmp_path):
        run(*ON_ONE_CPU, SUBJECT, "ping-pong", 20000)
        with subprocess.Popen([*snap, "-o", "-"], stdout=subprocess.PIPE) as stuck:
            first_byte = os.read(stuck.stdout.fileno(), 1)
            run(*snap, "--last", "50ms", "-o", tmp_path / "last.fpt")
            (tmp_path / "piped.fpt").write_bytes(first_byte + stuck.stdout.read())
        assert stuck.returncode == 0
    flightpt("verify", tmp_path / "piped.fpt")
    assert abs(rows("info", tmp_path / "last.fpt")[0]["duration_ns"] - 50e6) < 10


def test_a_ring_has_one_recorder(tmp_path):
    ring = tmp_path / "ring"
    with service(tmp_path):
        again = run(RECORDER, "run", "--no-pt", "--ring", ring, status=1)
        assert "a recorder is using the ring" in again.stderr
        pack = run(RECORDER, "pack", ring, "-o", tmp_path / "a.fpt", status=1)
        assert "flightpt-rec snap" in pack.stderr
        status(ring, status=0)


def test_other_users_get_nothing(tmp_path):
    ring = tmp_path / "ring"
    ring.mkdir(mode=0o755)
    with open(RECORDER) as binary, service(tmp_path):
        # Through descriptors, since nobody cannot reach either by its path.
        folder = os.open(ring, os.O_RDONLY)
        options = {"pass_fds": [binary.fileno(), folder], "status": 1}
        nobody = [*AS_NOBODY, f"/proc/self/fd/{binary.fileno()}"]
        snap = [*nobody, "snap", "--ring", f"/proc/self/fd/{folder}", "-o", "-"]
        assert "Permission denied" in run(*snap, **options).stderr
        (ring / "control").chmod(0o666)
        refusal = run(*snap, **options)
        assert "only root and the ring's owner" in refusal.stderr and not refusal.stdout
        assert "run as root" in run(*nobody, "run", "--no-pt", **options).stderr
        os.close(folder)
    assert not any(path.stat().st_mode & 0o077 for path in ring.rglob("*"))


def test_a_ring_that_others_can_write_is_refused(tmp_path):
    tmp_path.chmod(0o777)
    done = run(RECORDER, "run", "--no-pt", "--ring", tmp_path, status=1)
    assert "other users can write" in done.stderr


def test_a_small_ring_wraps_within_its_size_and_still_names_its_threads(tmp_path):
    ring = tmp_path / "ring"
    with service(tmp_path, "--size", "1M"):
        while json.loads(status(ring, "--json").stdout)["written_bytes"] < 3 << 20:
            run(*ON_ONE_CPU, SUBJECT, "ping-pong", 20000)
    assert int(run("du", "-sB1", ring).stdout.split()[0]) <= 1 << 20
    assert not (ring / "epoch-1/span-1").exists()
    run(RECORDER, "pack", ring, "-o", tmp_path / "a.fpt")
    (mine,) = rows("threads", tmp_path / "a.fpt", "--tid", os.getpid())
    assert mine["comm"] + "\n" == open("/proc/self/comm").read()


def test_a_bundle_that_cannot_be_written_leaves_its_ring(tmp_path):
    record = [RECORDER, "run", "--no-pt", "--for", "10ms", "-o"]
    run(*record, tmp_path / "a.fpt", env={"TMPDIR": str(tmp_path)})
    assert [path.name for path in tmp_path.iterdir()] == ["a.fpt"]
    said = run(*record, "/dev/full", env={"TMPDIR": str(tmp_path)}, status=1).stderr
    (ring,) = tmp_path.glob("flightpt-*")
    assert f"flightpt-rec pack {ring}" in said
    run(RECORDER, "pack", ring, "-o", tmp_path / "b.fpt")


def test_a_sleep_of_the_machine_loses_nothing_of_a_one_off_recording(tmp_path):
    script = """
        ./before count 1; touch slept
        until test -e flightpt-*.fpt; do sleep 0.05; done
        ./after count 1
    """
    for name in "before", "after":
        subject_named(name, tmp_path)
    asleep = {"LD_PRELOAD": str(program("libslept.so")), "SLEPT": "slept"}
    asleep["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    record = [RECORDER, "run", "--no-pt", "-o", "a.fpt", "--", "sh", "-c", script]
    said = run(*record, cwd=tmp_path, env={**os.environ, **asleep}).stderr
    (earlier,) = tmp_path.glob("flightpt-*.fpt")
    assert earlier.name in said
    assert rows("threads", earlier, "--comm", "before")
    assert rows("threads", tmp_path / "a.fpt", "--comm", "after")


def test_a_crash_is_spooled_once_per_cooldown_and_a_signal_always(tmp_path):
    flags = ["--on", "crash:chosen-one", "--before", "200ms", "--after", "100ms"]
    with service(tmp_path, *flags) as recorder:
        crash("another", tmp_path)
        time.sleep(0.3)
        crash("chosen-one", tmp_path)
        eventually(lambda: spooled(tmp_path))
        crash("chosen-one", tmp_path)
        recorder.send_signal(signal.SIGUSR2)
    first, second = spooled(tmp_path)
    assert trigger(first).startswith("crash:chosen-one: SIGSEGV in chosen-one")
    assert trigger(second) == "SIGUSR2"
    (info,) = rows("info", first)
    ns_per_tick = info["tsc"]["time_mult"] / 2 ** info["tsc"]["time_shift"]
    before_ns = (
        int(info["trigger"]["tsc"]) - int(info["window"]["start_tsc"])
    ) * ns_per_tick
    assert abs(before_ns - 200e6) < 1000 and info["duration_ns"] >= 300e6


def test_with_an_output_the_first_trigger_names_the_bundle(tmp_path):
    record = [RECORDER, "run", "--no-pt", "--on", "crash:subject", "-o", tmp_path / "a"]
    assert "died of SIGSEGV" in run(*record, SUBJECT, "crash", 16).stderr
    assert "SIGSEGV in subject" in trigger(tmp_path / "a")

    def signals(*window):
        listing = rows("timeline", tmp_path / "a", "--comm", "subject", *window)
        return sum(row["event"] == "signal" for row in listing)

    assert signals("--from", "trigger-1us", "--to", "trigger+1us") == 1
    assert signals("--to", "trigger-1us") == 0


def test_a_long_wait_for_a_cpu_triggers(tmp_path):
    hog = [*ON_ONE_CPU, SUBJECT, "churn", "50000000"]
    with service(tmp_path, "--on", "runqueue:1ms"):
        with subprocess.Popen(hog):
            run(*hog)
    assert float(trigger(spooled(tmp_path)[0]).split()[1]) >= 1


@pytest.mark.parametrize(
    "place, complaint",
    [
        (f"{SUBJECT}:nothing", 'no function "nothing"'),
        ("/dev/zero:f", "not a regular file"),
    ],
)
def test_a_trigger_that_cannot_be_set_is_refused(tmp_path, place, complaint):
    record = [RECORDER, "run", "--no-pt", "-o", tmp_path / "a", "--on", f"call:{place}"]
    assert complaint in run(*record, "true", status=1).stderr


def fill_spool(folder, recorder, count):
    """Asks for bundles of at least 300 kB, and gives what the recorder says of each."""
    while (
        json.loads(status(folder / "ring", "--json").stdout)["written_bytes"] < 300000
    ):
        run(*ON_ONE_CPU, SUBJECT, "ping-pong", 2000)
    for _ in range(count):
        recorder.send_signal(signal.SIGUSR2)
        while (
            "wrote" not in (line := recorder.stderr.readline())
            and "no bundle" not in line
        ):
            assert line
        yield line


SMALL_SPOOL = ["--size", "1M", "--spool-size", "2M", "--before", "1h", "--after", "0"]


def test_the_spool_drops_its_oldest_bundles(tmp_path):
    with service(tmp_path, *SMALL_SPOOL, stderr=subprocess.PIPE, text=True) as recorder:
        said = list(fill_spool(tmp_path, recorder, 9))
    kept = spooled(tmp_path)
    assert 1 < len(kept) < 9 and kept[-1].name in said[-1]
    assert sum(path.stat().st_blocks * 512 for path in kept) <= 2 << 20


def test_shipping_is_unprivileged_retried_and_never_loses_a_bundle(tmp_path):
    ship = tmp_path / "ship $(it)"
    ship.write_text(
        f"#!/bin/sh\ncd {tmp_path}; grep CapPrm /proc/self/status >capabilities\n"
        'test -e works && echo "$1" >>shipped\n'
    )
    ship.chmod(0o755)
    flags = [*SMALL_SPOOL, "--on-bundle", ship]
    with service(tmp_path, *flags, stderr=subprocess.PIPE, text=True) as recorder:
        said = list(fill_spool(tmp_path, recorder, 9))
    kept = spooled(tmp_path)
    assert kept[0].name in said[0] and "not been shipped" in said[-1]
    assert int((tmp_path / "capabilities").read_text().split()[1], 16) == 0

    with service(tmp_path, *flags):
        time.sleep(0.5)
        (tmp_path / "works").touch()
        eventually(lambda: len(list(tmp_path.glob("*/*.shipped"))) == len(kept))
    assert sorted((tmp_path / "shipped").read_text().split()) == list(map(str, kept))


@pytest.mark.skipif(not (BUILD / "tsan").exists(), reason="`make test` builds it")
def test_its_threads_do_not_race_under_tsan(tmp_path):
    ring = tmp_path / "ring"
    flags = ["--size", "1M", "--on", "crash:racer", "--cooldown", "0", "--after", "0"]
    options = {
        "recorder": ["setarch", "-R", BUILD / "tsan/flightpt-rec"],
        "env": {**os.environ, "G_SLICE": "always-malloc"},
    }
    with service(tmp_path, *flags, "--on-bundle", "true", **options) as recorder:
        while json.loads(status(ring, "--json").stdout)["written_bytes"] < 2 << 20:
            snap = [RECORDER, "snap", "--ring", ring, "-o", "/dev/null"]
            load = [*ON_ONE_CPU, SUBJECT, "ping-pong", "20000"]
            others = [subprocess.Popen(command) for command in (load, snap, snap)]
            crash("racer", tmp_path)
            recorder.send_signal(signal.SIGUSR2)
            assert [other.wait() for other in others] == [0, 0, 0]
    assert spooled(tmp_path) and not (ring / "epoch-1/span-1").exists()
