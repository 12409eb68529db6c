"""What all commands share, and `info`, `threads` and `verify`."""

import collections
import datetime
import os
import subprocess
import tarfile
import time

import pytest

from tests.support import flightpt, program, rows, run
from tools.project import FLIGHTPT, RECORDER
from tools.vm import Machine

MACHINE = Machine(programs=[RECORDER, program("deterministic")])
SCRIPT = """
date +%s > before
flightpt-rec run --user -o user.fpt -- sh -c 'deterministic & deterministic; wait'
date +%s > after
"""


@pytest.fixture(scope="module")
def guest(run_guest):
    return run_guest(MACHINE, SCRIPT).files


@pytest.fixture(scope="module")
def bundle(guest):
    return guest / "user.fpt"


@pytest.fixture(scope="module")
def copy(bundle):
    """One copy's row of `threads`, and its instructions."""
    thread = rows("threads", bundle, "--comm", "deterministic")[0]
    listing = rows("insns", bundle, "--tid", thread["tid"], "--kind", "--wall")
    return thread["tid"], [row for row in listing if "ip" in row]


def counted(bundle, tid, *options):
    found = rows("threads", bundle, "--tid", tid, *options)
    return sum(row["instructions"] for row in found), sum(row["calls"] for row in found)


def test_info_agrees_with_the_members_as_tar_and_zstd_read_them(bundle):
    (info,) = rows("info", bundle)
    with tarfile.open(bundle) as tar:
        assert tar.getnames()[0] == "manifest.json"
        pt = [tar.extractfile(m).read() for m in tar if m.name.startswith("pt/")]
    raw = run("zstd", "-dc", input=b"".join(pt), text=False).stdout
    assert (info["raw_bytes"], info["stored_bytes"]) == (len(raw), sum(map(len, pt)))
    assert (info["triple"], info["cpus"]) == ("x86_64-unknown-linux-gnu", 2)
    assert info["tsc"]["time_mult"] > 0 and info["tsc"]["time_zero"].isdigit()


def test_the_start_is_the_guests_wall_clock_time(guest, bundle):
    start = datetime.datetime.fromisoformat(rows("info", bundle)[0]["start_wall"])
    before, after = (int((guest / name).read_text()) for name in ("before", "after"))
    assert before <= start.timestamp() <= after + 1


def test_coverage_accounts_for_all_time_on_each_cpu(bundle):
    duration_ns = rows("info", bundle)[0]["duration_ns"]
    lanes = rows("info", bundle, "--coverage")
    assert [lane["cpu"] for lane in lanes] == [0, 1]
    for lane in lanes:
        parts = lane["decoded_ns"] + lane["idle_ns"] + sum(lane["gap_ns"].values())
        assert parts == duration_ns
        assert lane["decoded_ns"] > 0 and lane["gap_ns"]["not traced"] > 0


def test_a_time_window_counts_what_lies_in_it(bundle, copy):
    tid, insns = copy
    first, last = insns[len(insns) // 3]["time_ns"], insns[-1000]["time_ns"]
    inside = [row for row in insns if first <= row["time_ns"] <= last]
    expected = len(inside), sum(row["kind"] == "call" for row in inside)
    assert counted(bundle, tid, "--from", f"{first}ns", "--to", f"{last}ns") == expected


def test_cpus_count_their_own_share(bundle, copy):
    tid, insns = copy
    for cpu, count in collections.Counter(row["cpu"] for row in insns).items():
        assert counted(bundle, tid, "--cpu", cpu)[0] == count


def test_a_moment_can_be_typed_in_many_ways(bundle, copy):
    tid, insns = copy
    middle = insns[len(insns) // 2]
    left_ns = rows("info", bundle)[0]["duration_ns"] - middle["time_ns"]
    seconds, fraction = middle["wall"].rstrip("Z").split(".")
    ahead = datetime.datetime.fromisoformat(seconds) + datetime.timedelta(hours=9)
    expected = sum(row["time_ns"] >= middle["time_ns"] for row in insns)
    for moment in (
        f"{middle['time_ns'] / 1e9:.9f}s",
        f"end-{left_ns}ns",
        middle["wall"],
        f"{ahead:%Y-%m-%dT%H:%M:%S}.{fraction}+09:00",
        f"{ahead:%Y-%m-%d %H:%M:%S}.{fraction}",
        f"{ahead:%H:%M:%S}.{fraction}",
    ):
        environment = {**os.environ, "TZ": "JST-9"}
        found = rows("threads", bundle, "--tid", tid, "--from", moment, env=environment)
        assert found[0]["instructions"] == expected, moment


def test_a_name_selects_a_thread_only_while_it_has_it(bundle, copy):
    tid, insns = copy
    before_exec = counted(bundle, tid, "--comm", "sh")[0]
    after_exec = counted(bundle, tid, "--comm", "deterministic")[0]
    assert before_exec > 0 and before_exec + after_exec == len(insns)


def test_verify_passes_a_sound_bundle_with_gaps(bundle):
    (verdict,) = rows("verify", bundle)
    assert verdict["ok"] and verdict["fast_path_share"] >= 0.99


def test_verify_names_a_damaged_member_and_the_rest_decodes(bundle, tmp_path):
    with tarfile.open(bundle) as tar:
        victim = max((m for m in tar if m.name.startswith("pt/")), key=lambda m: m.size)
    damaged = bytearray(bundle.read_bytes())
    damaged[victim.offset_data + 100] ^= 1
    (tmp_path / "damaged.fpt").write_bytes(damaged)
    assert victim.name in flightpt("verify", tmp_path / "damaged.fpt", status=1).stderr
    lanes = rows("info", tmp_path / "damaged.fpt", "--coverage")
    assert sum("damaged" in lane["gaps"] for lane in lanes) == 1


@pytest.mark.parametrize(
    "words, message",
    [
        (["thraeds", "B"], 'did you mean "threads"'),
        (["threads", "B", "--comn", "x"], "did you mean --comm"),
        (["threads"], "BUNDLE is missing"),
        (["threads", "B", "more"], "one argument too many"),
        (["threads", "B", "--last", "5"], "not a duration"),
        (["threads", "B", "--from", "1h"], "outside the bundle"),
        (["threads", "B", "--from", "25:00:00"], "not a wall-clock time"),
        (["threads", "B", "--from", "trigger"], "no trigger"),
        (["threads", "B", "--cpu", "1-x"], "not an integer"),
        (["threads", "B", "--tid", "010"], "without leading zeros"),
        (["report", "B", "--json"], "--json"),
        (["export", "B", "--json"], "--json"),
        (["cut", "B", "--json", "-o", "/dev/null"], "--json"),
        (["threads", "B", "-j", "0"], "-j takes"),
        (["threads", "B", "-o", "B"], "would overwrite"),
    ],
)
def test_wrong_usage_is_named(bundle, words, message):
    done = flightpt(*(bundle if word == "B" else word for word in words), status=2)
    assert message in done.stderr and not done.stdout


def test_a_closed_pipe_ends_the_command_quietly(bundle):
    with subprocess.Popen(
        [FLIGHTPT, "insns", bundle], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as command:
        command.stdout.readline()
        command.stdout.close()
        assert (command.stderr.read(), command.wait()) == (b"", 0)


def test_a_failed_write_is_a_failure(bundle):
    done = flightpt("threads", bundle, "-o", "/dev/full", status=1)
    assert "No space left on device" in done.stderr


def test_long_work_shows_progress_on_a_terminal(bundle):
    terminal, other_end = os.openpty()
    with subprocess.Popen(
        [FLIGHTPT, "insns", bundle], stdout=subprocess.PIPE, stderr=other_end
    ) as command:
        os.close(other_end)
        command.stdout.readline()
        time.sleep(0.8)  # the full pipe holds the command up
        command.stdout.read()
    assert b"%\r" in os.read(terminal, 4096)
    os.close(terminal)
