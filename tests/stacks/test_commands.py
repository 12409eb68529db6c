"""timeline, calls, stack and top, held against each other, `threads` and `insns`."""

import functools
import shlex
from collections import Counter
from decimal import ROUND_HALF_UP, Context

import pytest

from tests.stacks.scenes import all_calls, trees
from tests.support import flightpt, rows, run
from tools.project import BUILD


@functools.cache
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
    forks = rows("timeline", pipeline, "--event=fork")[-3:]
    events = rows("timeline", pipeline, "--tid", ",".join(str(f["tid"]) for f in forks))
    times = [int(row["tsc"]) for row in events]
    assert times == sorted(times)
    assert {row["cpu"] for row in events} >= {0, 1}
    assert {"call", "return", "switch", "wake", "syscall", "fork", "exec"} <= {
        row["event"] for row in events
    }
    assert all(
        row["earliest_ns"] <= row["time_ns"] <= row["latest_ns"] for row in events
    )
    assert all(row["wall"].endswith("Z") for row in events)


def test_a_window_of_the_timeline_is_that_part_of_the_whole(scenes):
    window = during(scene_of(scenes, "scene_signals"))
    earlier = during(scene_of(scenes, "scene_longjmp"))[0]
    part = rows("timeline", scenes, *window, "--comm=O2")
    whole = rows("timeline", scenes, "--comm=O2", earlier)
    first, last = part[0]["time_ns"], part[-1]["time_ns"]
    assert part == [row for row in whole if first <= row["time_ns"] <= last]
    assert Counter(row["event"] for row in part)["handler"] == 20


def test_the_timeline_names_the_cause_of_a_gap(scenes):
    gaps = rows("timeline", scenes, "--event=gap", "--comm=spinner")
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


def test_a_call_has_the_same_row_with_a_million_callees_and_without(bundles):
    options = [bundles / "user.fpt", "--comm=pinger", "--function=main"]
    (alone,) = flightpt("calls", *options, "--depth=0").stdout.splitlines()[2:]
    crowded = flightpt("calls", *options, "--depth=1").stdout.splitlines()
    assert len(crowded) > 1000000 and crowded[2] == alone


def test_a_function_that_only_a_return_reveals_can_be_chosen(scenes):
    start = scene_of(scenes, "scene_tail")["start_ns"]
    late = ["--comm=O2", f"--from={start}ns", "--look-back=0ns"]
    mains = [call for call in all_calls(trees(scenes, *late)) if call.name == "main"]
    assert mains[0]["inferred"] and mains[0].find("scene_cold")
    expected = {id(call): call.row for call in all_calls(mains)}
    assert rows("calls", scenes, *late, "--function=main") == list(expected.values())


def three_digits(ns):
    rounded = Context(prec=3, rounding=ROUND_HALF_UP).create_decimal(ns)
    thousands = len(str(int(rounded))) - 1
    unit = ["ns", "us", "ms", "s"][thousands // 3]
    return f"{rounded.scaleb(-thousands + thousands % 3):f} {unit}"


def test_the_text_of_calls_says_what_their_json_does(pipeline):
    text = flightpt("calls", pipeline).stdout.splitlines()
    lines = [line for line in text if line[:1].isdigit()]
    listed = rows("calls", pipeline)
    assert len(lines) == len(listed) > 10000
    for line, row in zip(lines, listed):
        start = "{}.{:09}s".format(*divmod(row["start_ns"], 10**9))
        duration = "~" * row["interpolated"] + three_digits(row["duration_ns"])
        depth = row["depth"]
        indent = "  " * min(depth, 48) + f"{depth}: " * (depth > 48)
        columns = f"{row['id']:18} {start}{duration:>10}{row['instructions']:13}"
        named, *notes = line.split("  (")
        assert named == f"{columns}  {indent}{row['function']}"
        assert ("tail call)" in notes) == row["tail"]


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


def test_depths_count_from_the_outermost_frame_at_the_end_too(scenes):
    stacks = [row["frames"] for row in rows("stack", scenes) if row["frames"]]
    assert any(frames[-1]["inferred"] for frames in stacks)
    assert {frames[-1]["depth"] for frames in stacks} == {0}


def instructions(*arguments):
    return sum(row["instructions"] for row in rows(*arguments))


@pytest.mark.parametrize("grouping", ["function", "thread", "process"])
def test_top_accounts_for_every_instruction(pipeline, grouping):
    expected = instructions("threads", pipeline)
    assert instructions("top", pipeline, "--by", grouping) == expected


def test_top_accounts_for_every_instruction_of_a_selection(scenes):
    scene = scene_of(scenes, "scene_signals")
    part = [*during(scene), f"--cpu={scene['cpu']}", "--comm=O2"]
    for options in (part, ["--comm=spinner", "--comm=probed", "--comm=throws-O2"]):
        expected = instructions("threads", scenes, *options)
        assert instructions("top", scenes, *options) == expected > 0


def test_a_machine_with_many_cpus_gives_each_copy_the_same_calls(pipeline, tmp_path):
    """Past 32 CPUs the pass digests spans itself, so the two take different paths."""
    profiles = []
    for cpus in (2, 34):
        bundle = tmp_path / f"{cpus}.fpt"
        size = rows("info", pipeline)[0]["raw_bytes"] * cpus // 2
        run(BUILD / "bench/multiply", pipeline, cpus, size, bundle)
        profile = rows("top", bundle, "--cpu=0,1")
        profiles.append(
            {(r["function"], r["calls"], r["instructions"]) for r in profile}
        )
    assert len(profiles[0]) > 500 and profiles[0] == profiles[1]


def test_top_counts_time_under_recursion_once(scenes):
    profile = {row["function"]: row for row in rows("top", scenes, "--comm=O2")}
    assert profile["descend"]["calls"] == 200
    assert profile["far_away"]["instructions"] == 10
    assert 0 < profile["descend"]["total_ns"] <= profile["scene_deep"]["total_ns"]
    assert all(row["self_ns"] <= row["total_ns"] for row in profile.values())


def test_top_counts_recursion_once_when_it_began_before_the_trace(bundles):
    bundle = bundles / "user.fpt"
    (scene,) = rows(
        "calls", bundle, "--comm=deep", "--function=scene_deep", "--depth=0"
    )
    start = f"--from={scene['start_ns'] + scene['duration_ns'] // 2}ns"
    profile = rows("top", bundle, "--comm=deep", start, "--look-back=0")
    (descend,) = [row for row in profile if row["function"] == "descend"]
    assert 0 < descend["total_ns"] <= scene["duration_ns"] // 2 + 1


def test_a_bundle_without_pt_has_a_timeline_and_no_calls(bundles):
    bundle = bundles / "no-pt.fpt"
    assert {"switch", "wake"} <= {row["event"] for row in rows("timeline", bundle)}
    assert "without Intel PT" in flightpt("calls", bundle, status=1).stderr
    advice = flightpt("top", bundle, "--by=thread").stdout.splitlines()[-1]
    assert flightpt(*shlex.split(advice)[2:]).stdout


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
        (["timeline", "--side-by-side"], "--tid"),
        (["calls", "--look-back=far"], "--look-back"),
        (["timeline", "--event=swich"], "switch"),
        (["stack", "--at=1h"], "outside the bundle"),
    ],
)
def test_wrong_usage_is_named(pipeline, arguments, complaint):
    assert complaint in flightpt(*arguments, pipeline, status=2).stderr
