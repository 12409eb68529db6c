"""timeline, calls, stack and top, held against each other, `threads` and `insns`."""

import shlex
from collections import Counter

import pytest

from tests.stacks.scenes import all_calls, trees
from tests.support import flightpt, rows


@pytest.fixture
def pipeline(bundles):
    return bundles / "probes-kernel.fpt"


def scene_of(bundle, name):
    (call,) = rows("calls", bundle, "--comm=O2", "--function", name, "--depth=0")
    return call


def during(call):
    start = call["start_ns"]
    return [f"--from={start}ns", f"--to={start + call['duration_ns']}ns"]


@pytest.mark.parametrize("command", ["timeline", "calls", "stack", "top"])
def test_any_number_of_workers_gives_the_same_output(pipeline, command):
    one, many = (flightpt(command, pipeline, jobs).stdout for jobs in ("-j1", "-j5"))
    assert len(one) > 500 and one == many


def test_the_timeline_is_in_order_across_cpus(pipeline):
    events = rows("timeline", pipeline)
    times = [int(row["tsc"]) for row in events]
    assert times == sorted(times)
    assert {row["cpu"] for row in events if row["event"] == "call"} == {0, 1}
    assert {"call", "return", "switch", "wake", "syscall", "fork", "exec"} <= {
        row["event"] for row in events
    }
    assert all(
        row["earliest_ns"] <= row["time_ns"] <= row["latest_ns"] for row in events
    )
    assert all(row["wall"].endswith("Z") for row in events)


def test_a_window_of_the_timeline_is_that_part_of_the_whole(scenes):
    window = during(scene_of(scenes, "scene_signals"))
    part = rows("timeline", scenes, *window, "--comm=O2")
    whole = rows("timeline", scenes, "--comm=O2")
    first, last = part[0]["time_ns"], part[-1]["time_ns"]
    assert part == [row for row in whole if first <= row["time_ns"] <= last]
    assert Counter(row["event"] for row in part)["handler"] == 20


def test_the_timeline_names_the_cause_of_a_gap(bundles, mode):
    gaps = rows("timeline", bundles / f"overflow-{mode}.fpt", "--event=gap")
    assert {row["event"] for row in gaps} == {"gap"}
    assert "overflow" in {row["cause"] for row in gaps}


def test_side_by_side_gives_each_thread_its_column(scenes):
    window = during(scene_of(scenes, "scene_threads"))
    lines = flightpt("timeline", scenes, "--comm=O2", *window, "--side-by-side").stdout
    columns = {
        side: {
            line.count("|") for line in lines.splitlines() if f"> {side}_leaf" in line
        }
        for side in ("left", "right")
    }
    assert columns == {"left": {1}, "right": {2}}
    assert "--tid" in flightpt("timeline", scenes, "--side-by-side", status=2).stderr


def test_an_id_is_that_of_the_call_instruction_in_any_selection(scenes):
    scene = scene_of(scenes, "scene_cold")
    everything = {call["id"]: call for call in all_calls(trees(scenes, "--comm=O2"))}
    part = rows("calls", scenes, *during(scene), "--look-back=0", "--function=complain")
    part = [row for row in part if row["function"] == "complain"]
    assert len(part) == 2
    for row in part:
        assert everything[row["id"]]["start_ns"] == row["start_ns"]
        (insn,) = rows("insns", scenes, "--id", row["id"], "-n1", "-k")
        assert insn["kind"] == "call"


def test_calls_that_outlast_a_batch_have_their_durations(scenes):
    """The million tail calls fill several batches; a filter leaves one."""
    options = [scenes, "--comm=pinger", "--function=main"]
    (alone,) = flightpt("calls", *options, "--depth=0").stdout.splitlines()[2:]
    crowded = flightpt("calls", *options, "--depth=1").stdout.splitlines()
    assert len(crowded) > 1000000 and crowded[2] == alone


def test_filters_keep_exactly_the_matching_calls(scenes):
    everything = [call.row for call in all_calls(trees(scenes, "--comm=O2"))]

    def listed(*options):
        return [call.row for call in all_calls(trees(scenes, "--comm=O2", *options))]

    assert listed("--depth=4") == [row for row in everything if row["depth"] <= 4]
    long = listed("--min-duration=50us")
    assert min(row["duration_ns"] for row in long) >= 49999
    assert [row for row in long if row["duration_ns"] > 50001] == [
        row for row in everything if row["duration_ns"] > 50001
    ]


def test_calls_between_two_timing_packets_are_marked_interpolated(scenes):
    calls = all_calls(trees(scenes, "--comm=O2"))
    assert any(call["interpolated"] for call in calls if call.name == "leaf")
    assert not any(call["interpolated"] for call in calls if call.name == "usleep")


def test_a_short_look_back_says_that_older_frames_were_not_read(scenes):
    scene = scene_of(scenes, "scene_deep")
    options = [scenes, "--comm=O2", f"--at={scene['start_ns']}ns"]
    (whole,) = rows("stack", *options, "--look-back=all")
    (short,) = rows("stack", *options, "--look-back=1us")
    names = [frame["function"] for frame in whole["frames"]]
    assert names.index("scene_deep") < names.index("main")
    assert whole["on_cpu"] and not whole["unread"]
    assert short["unread"] and len(short["frames"]) < len(names)
    assert "not read" in flightpt("stack", *options, "--look-back=1us").stdout


@pytest.mark.parametrize("window", [[], ["--from=20ms", "--to=30ms"], ["--cpu=1"]])
def test_top_accounts_for_every_instruction(scenes, window):
    expected = sum(row["instructions"] for row in rows("threads", scenes, *window))
    for grouping in ("function", "thread", "process"):
        profile = rows("top", scenes, "--by", grouping, *window)
        assert sum(row["instructions"] for row in profile) == expected


def test_top_counts_time_under_recursion_once(scenes):
    profile = {row["function"]: row for row in rows("top", scenes, "--comm=O2")}
    assert profile["descend"]["calls"] == 200
    assert profile["far_away"]["instructions"] == 10
    assert 0 < profile["descend"]["total_ns"] <= profile["scene_deep"]["total_ns"]
    assert all(row["self_ns"] <= row["total_ns"] for row in profile.values())


def test_top_counts_recursion_once_when_it_began_before_the_trace(bundles):
    bundle = bundles / "deep-user.fpt"
    (scene,) = rows(
        "calls", bundle, "--comm=deep", "--function=scene_deep", "--depth=0"
    )
    start = f"--from={scene['start_ns'] + scene['duration_ns'] // 2}ns"
    profile = rows("top", bundle, "--comm=deep", start, "--look-back=0")
    (descend,) = [row for row in profile if row["function"] == "descend"]
    assert 0 < descend["total_ns"] <= scene["duration_ns"] // 2 + 1


@pytest.mark.parametrize("grouping", ["function", "thread", "process"])
def test_top_suggests_a_command_that_runs(pipeline, grouping):
    words = shlex.split(
        flightpt("top", pipeline, "--by", grouping).stdout.splitlines()[-1]
    )
    assert words[:2] == ["Next:", "flightpt"]
    assert flightpt(*words[2:]).stdout


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        (["top", "--by=file"], "function, thread, process"),
        (["top", "--sort=name"], "--sort"),
        (["calls", "--look-back=far"], "--look-back"),
        (["timeline", "--event=swich"], "switch"),
        (["stack", "--at=1h"], "outside the bundle"),
    ],
)
def test_wrong_usage_is_named(pipeline, arguments, complaint):
    assert complaint in flightpt(*arguments, pipeline, status=2).stderr
