import math
import os
import re
import shutil
from bisect import bisect_left, bisect_right

import pytest

from tests.analysis.planted import CALLS, DELAY_NS, MOST_NS, PARTS, calls, planted_call
from tests.support import flightpt, rows, run
from tools.project import FLIGHTPT

WAYS = {
    "lock": "blocked_ns",
    "preempt": "runnable_ns",
    "branch": "running_ns",
    "reply": "blocked_ns",
}
UNITS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}


@pytest.mark.parametrize("way", WAYS)
def test_every_call_is_listed_slowest_first_and_its_parts_add_up(slow, way):
    durations = [call["duration_ns"] for call in calls(slow, way)]
    assert (
        len({call["id"] for call in calls(slow, way)}) == len(durations) == CALLS[way]
    )
    assert durations == sorted(durations, reverse=True)
    for call in calls(slow, way):
        assert sum(call[part] for part in PARTS) == call["duration_ns"]
        assert min(call[part] for part in PARTS) >= 0


@pytest.mark.parametrize("way, part", WAYS.items())
def test_the_planted_delay_lands_in_its_part(slow, way, part):
    call = planted_call(slow, way)
    interrupts_ns = call["interrupts_ns"] if part == "running_ns" else 0
    assert call["duration_ns"] >= DELAY_NS
    assert call[part] + interrupts_ns >= MOST_NS


def test_only_calls_that_waited_have_waiting_time(slow):
    def waited(way, part):
        return [call for call in calls(slow, way) if call[part]]

    assert waited("lock", "blocked_ns") == [planted_call(slow, "lock")]
    assert planted_call(slow, "preempt")["blocked_ns"] == 0
    assert len(waited("reply", "blocked_ns")) == CALLS["reply"]
    assert len(waited("reply", "runnable_ns")) == CALLS["reply"]


def test_timer_ticks_count_as_interrupts(slow):
    assert planted_call(slow, "branch")["interrupts_ns"] > 0


def test_time_without_a_cpu_is_that_between_the_switch_records(slow):
    call = planted_call(slow, "preempt")
    end_ns = call["start_ns"] + call["duration_ns"]
    switches = rows(
        *["timeline", slow, "--event", "switch", "--tid", call["tid"]],
        *["--from", f"{call['start_ns']}ns", "--to", f"{end_ns}ns"],
    )
    times = [switch["time_ns"] for switch in switches]
    away_ns = sum(times[1::2]) - sum(times[::2])
    assert call["runnable_ns"] == pytest.approx(away_ns, rel=0.2)


def test_the_summary_describes_the_listed_calls(slow):
    text = flightpt("latency", slow, "handle", "--comm", "lock").stdout
    durations = sorted(call["duration_ns"] for call in calls(slow, "lock"))
    for name, share in {"p50": 0.5, "p90": 0.9, "p99": 0.99, "max": 1}.items():
        number, unit = re.search(rf"{name} ([\d.]+) (\w+)", text).groups()
        expected = durations[math.ceil(share * len(durations)) - 1]
        assert float(number) * UNITS[unit] == pytest.approx(expected, rel=0.01)
    bars = re.findall(r"([\d.]+) (\w+) to ([\d.]+) (\w+) +(\d+) #", text)
    assert sum(int(bar[-1]) for bar in bars) == CALLS["lock"]
    for low, low_unit, high, high_unit, count in bars:
        low, high = float(low) * UNITS[low_unit], float(high) * UNITS[high_unit]
        assert int(count) == sum(low <= ns < high for ns in durations)
    assert calls(slow, "lock")[0]["id"] in text.splitlines()[-1]


def test_a_count_gives_the_head_of_the_list_on_any_number_of_cores(slow):
    head = rows("latency", slow, "handle", "--comm", "reply", "-n", 7, "-j", 1)
    assert head == calls(slow, "reply")[:7]


def test_calls_cut_by_a_gap_are_counted_and_left_out(recordings):
    lossy = recordings / "lossy.fpt"
    whole = rows("latency", lossy, "handle")
    text = flightpt("latency", lossy, "handle").stdout
    cut = int(re.search(r"(\d+) cut by a gap", text)[1])
    assert cut > 0 and 0 < len(whole) < CALLS["branch"]
    gaps = rows("timeline", lossy, "--event", "gap", "--tid", whole[0]["tid"])
    times = [gap["time_ns"] for gap in gaps]
    for call in whole:
        end_ns = call["start_ns"] + call["duration_ns"]
        assert bisect_right(times, call["start_ns"]) >= bisect_left(times, end_ns)


def test_a_call_that_the_selection_cuts_is_left_out(slow):
    call = planted_call(slow, "lock")
    middle = f"{call['start_ns'] + call['duration_ns'] // 2}ns"
    text = flightpt("latency", slow, "handle", "--comm", "lock", "--to", middle).stdout
    assert "123 complete calls" in text and "1 not seen from start to end" in text


def test_a_mistyped_function_gets_the_nearest_name(recordings):
    bundle = recordings / "slow-user.fpt"
    error = flightpt("latency", bundle, "rebuild_indx", status=1).stderr
    assert 'did you mean "rebuild_index"' in error


@pytest.mark.parametrize("name", ["it's $(a) `b`; c.fpt", "new\nline\x1b[2J.fpt"])
def test_the_next_command_survives_a_shell(recordings, tmp_path, name):
    shutil.copy(recordings / "slow-user.fpt", tmp_path / name)
    text = flightpt("latency", name, "insert", cwd=tmp_path).stdout
    assert "\x1b" not in text
    path = f"{FLIGHTPT.parent}:{os.environ['PATH']}"
    command = text.splitlines()[-1].removeprefix("Next: ")
    done = run("bash", "-c", command, cwd=tmp_path, env={"PATH": path})
    assert done.stdout.startswith("insert took")


def test_a_function_that_never_ran_has_no_rows(recordings):
    arguments = ["latency", recordings / "slow-user.fpt", "hog_cpu", "--comm", "lock"]
    assert rows(*arguments) == []
    assert "not called" in flightpt(*arguments).stdout
