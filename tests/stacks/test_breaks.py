"""Stacks where the trace begins, breaks off, or goes through the kernel's odd paths."""

from tests.stacks.scenes import KERNEL_ENTRIES, all_calls, trees
from tests.support import flightpt, rows


def test_outer_frames_are_rebuilt_from_their_returns(scenes):
    calls = all_calls(trees(scenes, "--comm=waiter"))
    (main,) = [call for call in calls if call.name == "main"]
    names = ["main", "wait_a", "wait_b", "wait_c", "leaf"]
    assert main.sketch(names) == "main?(wait_a?(wait_b?(wait_c?)) leaf)"
    assert min(call["depth"] for call in calls) == 0


def test_a_stack_includes_frames_that_only_later_returns_show(scenes):
    first = rows("calls", scenes, "--comm=waiter", "--depth=0")[0]
    (stack,) = rows("stack", scenes, "--comm=waiter", f"--at={first['start_ns']}ns")
    ours = [
        frame
        for frame in stack["frames"]
        if frame["function"].startswith(("wait_", "main"))
    ]
    assert [frame["function"] for frame in ours] == [
        "wait_c",
        "wait_b",
        "wait_a",
        "main",
    ]
    assert all(frame["inferred"] for frame in ours)


def test_uprobes_leave_the_stack_intact(scenes):
    (scene,) = trees(scenes, "--comm=probed", "--function=scene_probe")
    assert scene["end"] == "return" and not scene["inferred"]
    names = ["probed", "leaf", "jumps_at_once", "tail_c", "[signal]"]
    assert scene.shape(names) == "probed(leaf) " * 5 + "jumps_at_once:tail tail_c"
    assert all(call.find("[interrupt]") for call in scene.find("leaf"))


def test_an_overflow_cuts_calls_and_invents_none(scenes):
    callers = {"spin_a": "main", "spin_b": "spin_a", "spin_c": "spin_b"}
    calls = all_calls(trees(scenes, "--comm=spinner"))
    calls = [call for call in calls if call.name in callers]
    assert all(call["caller"] in (callers[call.name], None) for call in calls)
    assert {call["end"] for call in calls} == {"return", "gap"}
    assert any(call["inferred"] for call in calls)

    seen = [call for call in calls if call.name == "spin_a" and not call["inferred"]]
    assert 2000 < len(seen) <= 3000
    whole = [call for call in seen if call["end"] == "return"]
    assert {call.shape(callers) for call in whole} == {"spin_b(spin_c)"}


def test_a_full_stack_of_eight_megabytes_is_seen_whole(bundles):
    bundle = bundles / "user.fpt"
    (scene,) = rows(
        "calls", bundle, "--comm=deep", "--function=scene_deep", "--depth=0"
    )
    assert (scene["end"], scene["inferred"]) == ("return", False)
    middle = f"--at={scene['start_ns'] + scene['duration_ns'] // 2}ns"
    text = flightpt("stack", bundle, "--comm=deep", middle).stdout
    assert "more frames" in text and "scene_deep" in text
    assert len(text.splitlines()) < 250


def test_a_stack_past_the_limit_is_cut_and_says_so(bundles):
    options = [bundles / "user.fpt", "--comm=deeper"]
    assert "too deep" in flightpt("calls", *options, "--depth=0").stderr
    profile = {row["function"]: row for row in rows("top", *options)}
    assert profile["descend"]["calls"] == 1200000


def test_the_kernel_never_drifts(pipeline):
    """A shell pipeline with its forks, execs and switches, and the idle loop."""
    calls = all_calls(trees(pipeline, "--min-duration=1us"))
    assert max(call["depth"] for call in calls) < 90
    for call in calls:
        if call.name == "__switch_to_asm" and not call["inferred"]:
            assert call["caller"] == "__schedule"
        if call.name == "do_syscall_64":
            assert call["caller"] is None or call["caller"].startswith(
                "entry_SYSCALL_64"
            )
        if call.name == "[syscall]" and call["end"] == "return":
            assert [each.name for each in call.callees][0] == "entry_SYSCALL_64"
    idle = [call for call in calls if call.name == "do_idle"]
    assert idle and max(call["depth"] for call in idle) <= 1


def test_an_exec_ends_the_old_frames_and_starts_at_depth_zero(scenes):
    *old, new = trees(scenes, "--comm=O0", "--depth=0")[:2]
    assert [call["end"] for call in old] == ["unwind"]
    assert (new["depth"], new["inferred"]) == (0, False)
    assert new.name not in KERNEL_ENTRIES
