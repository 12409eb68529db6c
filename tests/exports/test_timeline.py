"""The perfetto and chrome formats, as Perfetto's engine reads them."""

import collections
import json
import re

import pytest

from tests.exports import recordings as known
from tests.exports.recordings import endless_calls, thread_named
from tests.support import flightpt, rows, run
from tools.project import FLIGHTPT

Slice = collections.namedtuple(
    "Slice", "key parent name category start length depth row thread tid id folded"
)
SLICES = (
    """slice.id, slice.parent_id, slice.name, category, ts, dur, depth,
    coalesce(track.name, thread.name), utid, tid,
    coalesce(extract_arg(slice.arg_set_id, 'debug.id'),
        extract_arg(slice.arg_set_id, 'args.id')),
    coalesce(extract_arg(slice.arg_set_id, 'debug.folded_calls'),
        extract_arg(slice.arg_set_id, 'args.folded_calls'), 0)""",
    """slice join track on track.id = track_id
    left join thread_track on thread_track.id = track_id left join thread using (utid)
    order by ts, slice.id""",
)
ARROWS = "slice_out, slice_in", "flow"


class Timeline:
    def __init__(self, slices, arrows, stderr):
        self.by_key = {row[0]: Slice(*row) for row in slices}
        self.arrows = [(self.by_key[a], self.by_key[b]) for a, b in arrows]
        self.stderr = stderr
        self.calls = self.of("user", "kernel")

    def of(self, *categories):
        return [each for each in self.by_key.values() if each.category in categories]

    def callers(self, each):
        while each.parent is not None:
            each = self.by_key[each.parent]
            yield each.name


@pytest.fixture(params=["perfetto", "chrome"])
def view(request, ask_perfetto, tmp_path):
    def export_and_load(bundle, *options):
        file = tmp_path / "timeline"
        done = flightpt("export", bundle, "-f", request.param, *options, "-o", file)
        return Timeline(*ask_perfetto(file, SLICES, ARROWS), done.stderr)

    return export_and_load


def events(bundle, *options):
    text = flightpt("export", bundle, "--format", "chrome", *options).stdout
    return json.loads(text)["traceEvents"]


def test_slices_are_the_calls_with_their_times_and_depths(view, recorded):
    bundle = recorded("user")
    cook = thread_named(bundle, "cook")
    timeline = view(bundle, "--pid", cook["pid"])

    assert collections.Counter(
        (each.id, each.tid, each.name, each.start, each.length, each.depth)
        for each in timeline.calls
    ) == collections.Counter(
        tuple(map(row.get, "id tid function start_ns duration_ns depth".split()))
        for row in rows("calls", bundle, "--pid", cook["pid"])
    )
    cuts = [each for each in timeline.calls if each.name == "cut"]
    assert len(cuts) == known.CUTS
    assert {(each.row, *list(timeline.callers(each))[:3]) for each in cuts} == {
        ("cook", "chop", "cook_order", "cook")
    }
    assert "folded" not in timeline.stderr


def test_schedule_and_arrows_from_the_wakers_stack(view, recorded):
    bundle = recorded("kernel")
    cook = thread_named(bundle, "cook")
    timeline = view(bundle, "--pid", cook["pid"], "--min-duration", "10us")

    turns = [each for each in timeline.of("schedule") if each.row.startswith("CPU")]
    assert {each.depth for each in turns} == {0}
    assert pytest.approx(cook["on_cpu_ns"], abs=2) == sum(
        each.length for each in turns if each.name.endswith(f" {cook['tid']}")
    )

    wakes = {
        row["time_ns"]
        for row in rows("timeline", bundle, "--tid", cook["tid"], "--event", "wake")
    }
    between = [
        (tail, head)
        for tail, head in timeline.arrows
        if {tail.row, head.row.split()[0]} == {"cook", "kitchen"}
    ]
    # At each order, at least one of the two has to wait for the other.
    assert len(between) >= known.ORDERS - 1
    for tail, head in between:
        assert tail.start in wakes and tail.start <= head.start
        assert head.name == "runnable"
    from_write = [tail for tail, _ in between if "write" in timeline.callers(tail)]
    assert len(from_write) > len(between) / 2

    waits = [each for each in timeline.of("schedule") if each.row.startswith("cook")]
    assert any(
        w.name == "blocked" and w.length > known.DELIVERY_NS * 0.5 for w in waits
    )


def test_deep_stacks_odd_names_and_the_fatal_signal(view, recorded):
    timeline = view(recorded("unruly"))

    descents = [each for each in timeline.calls if each.name == "descend"]
    assert len(descents) == known.DEPTH
    first_depth = re.compile(r"(?:from depth (\d+))?$")
    depths = [
        each.depth + int(first_depth.search(each.row)[1] or 0) for each in descents
    ]
    assert sorted(depths) == list(range(min(depths), min(depths) + known.DEPTH))
    assert max(each.depth for each in timeline.calls) < 255

    names = collections.Counter(each.name for each in timeline.calls)
    huge = [name for name in names if name.startswith("longname")]
    assert [names[name] for name in (known.MARKUP, *huge)] == [50, 50, 50]
    assert all(len(n) <= 1024 and f"{known.HUGE_NAME_BYTES} bytes" in n for n in huge)
    assert {each.row for each in timeline.calls if each.name in huge} == {known.COMM}

    (signal,) = timeline.of("trigger")
    assert signal.name == "signal: Segmentation fault"
    assert signal.start >= max(each.start for each in descents)


@pytest.mark.parametrize("view", ["perfetto"], indirect=True)
def test_folding_keeps_the_longest_and_accounts_for_the_rest(view, recorded):
    bundle = recorded("kernel")
    chosen = "--tid", thread_named(bundle, "cook")["tid"]
    timeline = view(bundle, *chosen, "--max-slices", 4000)
    calls = rows("calls", bundle, *chosen)

    assert 3000 < len(timeline.by_key) <= 4010
    floor = min(each.length for each in timeline.calls)
    assert sorted(
        (each.id, each.length, each.depth) for each in timeline.calls
    ) == sorted(
        (row["id"], row["duration_ns"], row["depth"])
        for row in calls
        if row["duration_ns"] >= floor
    )
    note = f"folded {len(calls) - len(timeline.calls)} of {len(calls)} calls"
    assert note in timeline.stderr
    assert any(each.name.startswith(note) for each in timeline.of("note"))
    folded_into, path = collections.Counter(), []
    for row in calls:
        caller = path[row["depth"] - 1] if row["depth"] else None
        is_kept = row["duration_ns"] >= floor
        path[row["depth"] :] = [(row["id"], row["depth"]) if is_kept else caller]
        folded_into[caller] += not is_kept
    assert all(
        each.folded == folded_into[each.id, each.depth] for each in timeline.calls
    )


def test_gaps_are_slices_that_add_up_to_the_coverage(recorded):
    bundle = recorded("overflow")
    gaps = [each for each in events(bundle) if each.get("cat") == "gap"]
    lanes = [row for row in rows("info", bundle, "--coverage") if "cpu" in row]

    overflows = sum(each["name"] == "gap: overflow" for each in gaps)
    assert 10 < overflows <= sum(lane["gaps"]["overflow"] for lane in lanes)
    for cause in "overflow", "recorder":
        assert sum(lane["gap_ns"].get(cause, 0) for lane in lanes) == sum(
            round(each["dur"] * 1000)
            for each in gaps
            if each["name"] == f"gap: {cause}"
        )


def test_the_trigger_is_marked_once(recorded):
    bundle = recorded("trigger")
    (mark,) = [each for each in events(bundle) if each.get("cat") == "trigger"]
    cook = thread_named(bundle, "cook")

    assert "restock" in mark["name"] and mark["args"]["tid"] == cook["tid"]


def test_a_reused_pid_gets_tracks_of_its_own(view, recorded):
    timeline = view(recorded("no-pt"), "--pid", known.REUSED_PID)
    waits = {
        each.row.split()[0]: each.thread
        for each in timeline.of("schedule")
        if each.row.endswith(f" {known.REUSED_PID} waits")
    }

    assert set(waits) == {"kitchen", "deterministic"}
    assert len(set(waits.values())) == 2


def test_a_window_clips_everything(recorded):
    bundle = recorded("user")
    (late,) = rows("calls", bundle, "--function", "restock", "--depth", 0)
    start, end = late["start_ns"] - 2000, late["start_ns"] + 1_000_000
    timed = [
        e
        for e in events(bundle, "--from", f"{start}ns", "--to", f"{end}ns")
        if "ts" in e
    ]

    assert start <= min(round(each["ts"] * 1000) for each in timed)
    assert end == max(round((each["ts"] + each.get("dur", 0)) * 1000) for each in timed)
    (cook,) = [each for each in timed if each.get("name") == "cook"]
    assert cook["args"]["continued"] and cook["args"]["end"] == "open"


def test_a_bundle_without_pt_has_the_schedule(recorded):
    found = collections.Counter(
        (e["ph"], e.get("cat")) for e in events(recorded("no-pt"))
    )

    assert found["X", "schedule"] > 2 * known.ORDERS
    assert found["s", "wake"] == found["f", "wake"] >= known.ORDERS - 1
    assert not found["E", None]


@pytest.mark.parametrize("view", ["perfetto"], indirect=True)
def test_a_trace_without_time_counts_instructions(view, untimed):
    timeline = view(untimed)

    assert [(each.name, each.length) for each in timeline.of("user")] == [("main", 21)]
    assert "no time" in timeline.stderr


def test_many_calls_fold_to_a_million_in_bounded_memory(tmp_path):
    def peak_kib(segments):
        bundle, file = endless_calls(tmp_path, segments), tmp_path / "out"
        command = FLIGHTPT, "export", bundle, "-j", 1, "-o", file
        said = run("/usr/bin/time", "-f", "%M", *command).stderr
        folded, calls = map(
            int, re.search(r"folded (\d+) of (\d+) calls", said).groups()
        )
        assert calls == pytest.approx(segments * known.CALLS_PER_SEGMENT, abs=2)
        assert 850_000 < calls - folded <= 1_000_000
        assert file.stat().st_size < 100e6
        return int(said.split()[-1])

    assert peak_kib(8000) < 1.3 * peak_kib(2000)
