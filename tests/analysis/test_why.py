import functools

import pytest

from tests.analysis.planted import (
    CALLS,
    DELAY_NS,
    MOST_NS,
    PARTS,
    calls,
    follow,
    frame_of,
    line_of,
    names,
    planted_call,
)
from tests.support import flightpt, rows


@functools.cache
def why(bundle, way):
    (finding,) = rows("why", bundle, planted_call(bundle, way)["id"])
    return finding


def chain(finding, state):
    """The longest wait of that kind, and those that it led to."""
    waits = finding["waits"]
    start = next(
        i for i, w in enumerate(waits) if (w["depth"], w["state"]) == (0, state)
    )
    return [wait for i, wait in enumerate(waits[start:]) if wait["depth"] == i]


def callees(finding):
    return {callee["function"]: callee for callee in finding["callees"]}


@pytest.mark.parametrize("way", ["lock", "preempt", "branch", "reply"])
def test_it_times_the_call_as_latency_does(slow, way):
    call, finding = planted_call(slow, way), why(slow, way)
    for key in ["id", "tid", "start_ns", "duration_ns", *PARTS]:
        assert finding[key] == call[key]
    durations = sorted(call["duration_ns"] for call in calls(slow, way))
    typical_ns = finding["typical"]["duration_ns"]
    assert finding["typical"]["calls"] == CALLS[way] - 1
    assert durations[CALLS[way] // 10] - 4 <= typical_ns <= durations[-CALLS[way] // 10]


def test_a_lock_wait_names_the_holder_and_what_it_did(slow, side):
    wait = chain(why(slow, "lock"), "blocked")[0]
    waker = wait["waker"]
    assert wait["duration_ns"] >= DELAY_NS
    assert callees(why(slow, "lock"))["take_lock"]["total_ns"] >= DELAY_NS
    assert frame_of(wait["stack"], "take_lock")["line"] == line_of(
        "slow_call.c", "the sleep"
    )
    assert (waker["kind"], waker["comm"], waker["cpu"]) == ("thread", "holder", 0)
    assert frame_of(waker["stack"], "hold_lock")["line"] == line_of(
        "slow_call.c", "the wakeup"
    )
    assert "rebuild_index" in wait["meanwhile"]["busiest"]
    if side == "kernel":
        assert frame_of(wait["stack"], "futex_wait") and frame_of(
            waker["stack"], "futex_wake"
        )


def test_a_preemption_names_who_held_the_cpu(slow):
    (wait,) = chain(why(slow, "preempt"), "runnable")
    holder = wait["holders"][0]
    assert (wait["preempted"], wait["cpu"], holder["comm"]) == (True, 1, "hog")
    assert holder["duration_ns"] >= MOST_NS
    assert "notify" in names(wait["stack"])
    assert "rebuild_index" in wait["meanwhile"]["busiest"]


def test_a_rare_branch_is_told_from_one_that_every_other_call_takes(slow):
    finding = why(slow, "branch")
    branch = finding["first_detour"]["branch"]
    assert (branch["function"], branch["line"]) == (
        "insert",
        line_of("slow_call.c", "the rare branch"),
    )
    assert finding["first_detour"]["duration_ns"] >= DELAY_NS
    assert finding["first_detour"]["callee"] == "rebuild_index"
    rebuild = callees(finding)["rebuild_index"]
    assert rebuild["total_ns"] >= DELAY_NS and rebuild["typical_ns"] == 0
    assert finding["instructions"] > 100 * finding["typical"]["instructions"]


def test_a_slow_reply_is_followed_through_two_processes(slow, side):
    finding = why(slow, "reply")
    own, proxy = chain(finding, "blocked")[:2]
    assert finding["first_detour"] is None
    assert "ask" in names(own["stack"])
    assert (own["waker"]["kind"], own["waker"]["comm"]) == ("thread", "proxy")
    assert names(proxy["stack"])[-3:-1] == ["serve", "ask"]
    # On a busy CPU the kernel leaves the delivery to ksoftirqd, which is one more link.
    last = next(
        wait for wait in chain(finding, "blocked") if wait["waker"]["comm"] == "backend"
    )
    assert last is proxy or last["comm"] == "ksoftirqd/1"
    assert last["waker"]["kind"] == "thread" or side == "user"
    assert len({finding["pid"], proxy["pid"], last["waker"]["pid"]}) == 3
    assert "rebuild_index" in last["meanwhile"]["busiest"]


@pytest.mark.parametrize(
    "way, words",
    [
        ("lock", "woken by holder"),
        ("preempt", "by hog"),
        ("branch", "left the usual path"),
        ("reply", "proxy (pid"),
    ],
)
def test_the_text_names_the_cause_and_leads_to_it(slow, way, words):
    text = flightpt("why", slow, planted_call(slow, way)["id"]).stdout
    assert words in text and "rebuild_index" in text
    assert len(text.splitlines()) < 90
    assert "rebuild_index" in follow(text)


def test_a_sleep_is_ended_by_an_interrupt_and_blames_no_thread(crashes, side):
    sleeps = rows("latency", crashes, "usleep", "--comm", "freed")
    call = max(sleeps, key=lambda call: call["blocked_ns"] / call["duration_ns"])
    (finding,) = rows("why", crashes, call["id"])
    (wait,) = chain(finding, "blocked")
    assert wait["waker"]["tid"] is None or wait["waker"]["kind"] == "likely thread"
    # An interrupt that hits the recorder is dropped with the recorder's own trace.
    if side == "kernel" and wait["waker"]["stack"]:
        assert frame_of(wait["waker"]["stack"], "hrtimer_wakeup")


def test_a_call_that_never_ends_is_explained_as_far_as_it_goes(crashes):
    (call,) = rows(
        "calls", crashes, "--comm", "freed", "--function", "race", "--depth", 0
    )
    (finding,) = rows("why", crashes, call["id"])
    assert finding["end"] in ("open", "unwind") and finding["typical"] is None
    assert finding["blocked_ns"] > 0


def test_one_core_finds_the_same(recordings):
    slow = recordings / "slow-user.fpt"
    finding = why(slow, "reply")
    assert rows("why", slow, finding["id"], "-j", 1) == [finding]


def test_an_id_that_is_no_call_is_refused(recordings):
    bundle = recordings / "slow-user.fpt"
    inside = rows("insns", bundle, "--id", planted_call(bundle, "lock")["id"], "-n", 2)[
        -1
    ]
    assert "no call starts at" in flightpt("why", bundle, inside["id"], status=1).stderr
    assert "nothing with the id" in flightpt("why", bundle, "9.9.9", status=1).stderr
    assert "is not an id" in flightpt("why", bundle, "handle", status=2).stderr
