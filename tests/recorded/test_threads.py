"""Every instruction goes to the thread that ran it."""

import collections

import pytest

from tests.recorded import decoded
from tests.support import program, rows
from tools.project import RECORDER
from tools.vm import Machine

ROUNDS = 500
MODES = {"user": "--user", "kernel": ""}
SCRIPT = "".join(
    decoded.record(f"threads-{mode}", [f"switch-storm {ROUNDS}", "identities"], options)
    for mode, options in MODES.items()
) + decoded.record("hop", ["cpu-hop"], "--user --cpus 0")


@pytest.fixture(scope="module")
def bundles(run_guest):
    programs = map(program, ["switch-storm", "identities", "cpu-hop"])
    return run_guest(Machine([RECORDER, *programs], coarse_mtc=True), SCRIPT).files


@pytest.fixture(params=MODES)
def bundle(request, bundles):
    return bundles / f"threads-{request.param}.fpt"


def test_a_storm_of_switches_mixes_up_neither_threads_nor_stacks(bundle):
    calls = decoded.calls_of(decoded.MARKS, bundle, "--comm", "switch-storm")
    counts = collections.Counter((c["function"], c["tid"], c["caller"]) for c in calls)
    # Each round's second call is a tail call, which takes the place of its caller.
    assert counts == {
        (mark, decoded.told(bundle)[mark], caller): ROUNDS
        for mark in decoded.MARKS
        for caller in ("yield_between_marks", "play")
    }
    assert "owner unknown" not in decoded.gap_causes(bundle)


def test_a_reused_tid_is_another_thread(bundle):
    tid = decoded.told(bundle)["reused"]
    names = [thread["comm"] for thread in rows("threads", bundle, "--tid", tid)]
    assert sorted(names) == ["first-holder", "second-holder"]
    assert decoded.marks(bundle, "--comm", "first-holder") == ["mark_a"]
    assert decoded.marks(bundle, "--comm", "second-holder") == ["mark_b"]


def test_a_renamed_thread_has_the_name_of_the_moment(bundle):
    assert len(rows("threads", bundle, "--tid", decoded.told(bundle)["renamed"])) == 1
    assert decoded.marks(bundle, "--comm", "old-name") == ["mark_a"]
    assert decoded.marks(bundle, "--comm", "new-name") == ["mark_b"]


def test_exec_from_a_second_thread_keeps_that_thread(bundle):
    told = decoded.told(bundle)
    pid, tid = told["exec_pid"], told["exec_tid"]
    calls = decoded.calls_of(decoded.MARKS, bundle, "--pid", pid)
    assert [(call["function"], call["tid"]) for call in calls] == [
        ("mark_a", pid),
        ("mark_b", tid),
        ("mark_c", pid),
    ]
    assert len(rows("threads", bundle, "--pid", pid)) == 2
    decoded.assert_all_code_fits(bundle)


def test_a_process_in_a_pid_namespace_has_both_ids(bundle):
    pid = decoded.told(bundle)["namespaced"]
    [thread] = decoded.threads_named(bundle, "inner-init")
    assert (thread["pid"], thread["inner_pid"]) == (pid, 1)
    assert decoded.marks(bundle, "--pid", pid) == ["mark_d"]


def test_time_on_an_untraced_cpu_is_a_gap_and_not_a_sleep(bundles):
    bundle = bundles / "hop.fpt"
    story = []
    for row in rows("timeline", bundle, "--tid", decoded.told(bundle)["tid"]):
        if row["event"] == "call" and row["function"].startswith("mark_"):
            story.append(row["function"])
        elif row["event"] == "gap" and story and "mark_c" not in story:
            story.append((row["cause"], row["cpu"]))
    assert list(dict.fromkeys(story)) == ["mark_a", ("not traced", 1), "mark_c"]
