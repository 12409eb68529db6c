import bisect
import json
import re
from datetime import datetime

import pytest

from tests.insns.recordings import DETERMINISTIC, copies, listing, recorded
from tests.names.tour import every_instruction
from tests.support import corpus, flightpt, rows, run, single_step


@pytest.fixture(scope="module")
def user(run_guest):
    return recorded(run_guest, "user")


@pytest.fixture(scope="module")
def kernel(run_guest):
    return recorded(run_guest, "kernel")


@pytest.fixture(scope="module")
def untimed(run_guest):
    return recorded(run_guest, "untimed")


@pytest.fixture(params=["user", "kernel", "untimed"])
def bundle(request):
    return request.getfixturevalue(request.param)


def instructions(found):
    return [row for row in found if "ip" in row]


def user_addresses(found):
    return [ip for row in instructions(found) if (ip := int(row["ip"], 16)) < 1 << 63]


def test_each_thread_has_the_instructions_that_single_stepping_gives(user):
    assert len(copies(user)) == 2
    for tid in copies(user):
        found = [row for row in listing(user) if row["tid"] == tid]
        assert rows("insns", user, "--tid", tid) == found
        after_exec = rows("insns", user, "--tid", tid, "--comm", "deterministic")
        assert user_addresses(after_exec) == single_step(DETERMINISTIC)


def test_rows_are_lean_and_in_order(user):
    found = listing(user)
    assert {tuple(row) for row in instructions(found)} == {
        ("id", "time_ns", "cpu", "tid", "ip")
    }
    assert all(("ip" in row) != ("event" in row) for row in found)
    assert len({row["id"] for row in found}) == len(found)
    times = [row["time_ns"] for row in found]
    assert times == sorted(times)
    assert len(instructions(found)) == sum(
        row["instructions"] for row in rows("threads", user)
    )


def test_backwards_is_the_exact_reverse_for_any_number_of_jobs(bundle):
    forwards = flightpt("insns", bundle, "--json", "-j", 1).stdout.splitlines()
    backwards = flightpt("insns", bundle, "--json", "-j", 3, "-b").stdout.splitlines()
    assert len(forwards) > 20_000 and forwards == backwards[::-1]


def test_text_has_the_same_rows(user):
    lines = flightpt("insns", user, "--raw").stdout.splitlines()
    assert lines[0].split() == ["ID", "TIME", "CPU", "TID", "ADDRESS"]
    for line, row in zip(lines[1:], listing(user), strict=True):
        tid = "-" if row["tid"] is None else row["tid"]
        what = row.get("ip") or f"[{row['event']}]"
        assert " ".join(line.split()).startswith(
            f"{row['id']} {row['time_ns'] / 1e9:.9f}s {row['cpu']} {tid} {what}"
        )


def test_a_listing_starts_at_any_id(bundle):
    found = listing(bundle, "--tail", 60_000)
    events = [at for at in range(999, len(found) - 999) if "event" in found[at]]
    for index in (999, 10_000, len(found) // 2, *events[-2:]):
        start = ("insns", bundle, "--id", found[index]["id"], "--count", 30)
        after, before = rows(*start), rows(*start, "--backwards")
        assert len(instructions(after)) == len(instructions(before)) == 30
        assert after == found[index : index + len(after)]
        assert before[::-1] == found[index + 1 - len(before) : index + 1]


def test_skip_count_and_tail_count_instructions(user):
    tid = copies(user)[0]
    found = [row for row in listing(user) if row["tid"] == tid]
    plain = instructions(found)

    def part(*options):
        return rows("insns", user, "--tid", tid, *options)

    assert instructions(part("--skip", 5000, "-n", 3000)) == plain[5000:8000]
    assert instructions(part("--skip", 7, "-n", 3, "-b")) == plain[-8:-11:-1]
    assert part("--tail", 100) == found[found.index(plain[-100]) :]
    assert instructions(part("--tail", 5, "--id", plain[50]["id"])) == plain[46:51]
    assert part("--tail", 10**9) == found
    assert part("-n", 0) == part("--tail", 0) == part("--skip", 10**9) == []
    events = [row for row in found if "event" in row]
    assert part("--only-events", "-n", 9) == events[:9]
    assert part("--no-events") == [r for r in found if r.get("event", "gap") == "gap"]


def test_a_window_holds_the_rows_of_its_time(user):
    found = instructions(listing(user))
    first, last = (found[len(found) * n // 5]["time_ns"] for n in (3, 4))
    window = ("insns", user, "--from", f"{first}ns", "--to", f"{last}ns")
    expected = [row for row in found if first <= row["time_ns"] <= last]
    assert instructions(rows(*window)) == expected
    assert rows(*window, "-b") == rows(*window)[::-1]


def test_a_gap_is_told_even_in_a_window_inside_it(user, tmp_path):
    data, damaged = bytearray(user.read_bytes()), tmp_path / "damaged.fpt"
    data[re.search(rb"pt/0/0+\.zst\0", data).start() + 1000] ^= 0xFF
    damaged.write_bytes(data)
    gaps = [row for row in rows("insns", damaged) if row.get("cause") == "damaged"]
    gap = max(gaps, key=lambda row: row["duration_ns"])
    start = gap["time_ns"] + gap["duration_ns"] // 2
    window = ("--cpu", 0, "--from", f"{start}ns", "--to", f"{start + 10}ns")
    (row,) = rows("insns", damaged, *window, "--no-events")
    assert (row["id"], row["time_ns"], row["cause"]) == (gap["id"], start, "damaged")
    assert "[gap] damaged, for " in flightpt("insns", damaged, *window).stdout


@pytest.mark.parametrize("name", ["user", "kernel"])
def test_each_move_between_cpus_is_an_event(name, run_guest):
    bundle = recorded(run_guest, name)
    found = rows("insns", bundle, "--tid", copies(bundle)[0], "--only-events")
    moves = [(a, b) for a, b in zip(found, found[1:]) if a["cpu"] != b["cpu"]]
    assert len(moves) >= 10
    assert [row for row in found[1:] if "from_cpu" in row] == [b for _, b in moves]
    assert all(b["from_cpu"] == a["cpu"] for a, b in moves)
    assert "cpu change" in {b["event"] for _, b in moves}


def test_kinds_of_control_flow_agree_with_objdump(user):
    kinds = {"call": "call", "ret": "return", "jmp": "jump", "syscall": "far call"}
    words = {
        each.address: each.text.split()[0] for each in every_instruction(DETERMINISTIC)
    }
    found = instructions(rows("insns", user, "--comm", "deterministic", "--kind"))
    seen = {(words[int(row["ip"], 16)], row["kind"]) for row in found}
    for word, kind in seen:
        assert kind == kinds.get(word, "cond jump" if word[0] == "j" else "other")
    assert len({kind for _, kind in seen}) == 6


@pytest.mark.parametrize("name", ["kernel", "module"])
def test_kernel_functions_are_those_of_kallsyms(name, run_guest):
    bundle, names = recorded(run_guest, name), {}
    for line in (bundle.parent / "kernel/kcore_dir/kallsyms").read_text().splitlines():
        address, kind, symbol = line.split()[:3]
        if kind in "tTwW":
            names.setdefault(int(address, 16), set()).add(symbol)
    starts = sorted(names)
    comm = "ip" if name == "module" else "deterministic"
    text = flightpt("insns", bundle, "--json", "--symbols", "--comm", comm).stdout
    found = set(re.findall(r'"(0xffff\w+)","function":"(.*?)".*"file":"(.*)"', text))
    assert len({function for _, function, _ in found}) > 300
    assert ("[dummy]" in {file for _, _, file in found}) == (name == "module")
    for address, function, file in found:
        if file != "[bpf]":
            start = starts[bisect.bisect(starts, int(address, 16)) - 1]
            assert function in names[start]


def test_wall_clock_time_is_that_of_the_traced_machine(run_guest):
    bundle = recorded(run_guest, "module")
    before, after = (int((bundle.parent / n).read_text()) for n in ("before", "after"))
    for row in rows("insns", bundle, "--comm", "ip", "--wall", "--tail", 3):
        assert before <= datetime.fromisoformat(row["wall"]).timestamp() < after + 1


def test_a_hardware_trace_reads_as_in_lldb(tmp_path):
    source, bundle = corpus("lldb/intelpt-multi-core-trace/trace.json"), tmp_path / "b"
    dump = "thread trace dump instructions 2 --json --kind --forwards --count 3000"
    output = run("lldb-22", "-b", "-o", f"trace load {source}", "-o", dump).stdout
    keys = ("loadAddress", "symbol", "controlFlowKind", "source", "line", "column")
    items = json.loads(output.splitlines()[-1])
    theirs = [[each[key] for key in keys] for each in items if "loadAddress" in each]
    flightpt("import", source, "-o", bundle)
    found = rows("insns", bundle, "--tid", 3497496, "--symbols", "-k", "-s")
    keys = ("ip", "function", "kind", "source", "line", "column")
    ours = [[row[key] for key in keys] for row in instructions(found)]
    assert len(theirs) > 2000
    assert json.dumps(theirs)[1:-1] in json.dumps(ours)


def test_bounds_hold_the_times_that_perf_gives(user):
    """perf stamps an instruction with the last time in the trace before it."""
    tid = copies(user)[0]
    command = ("perf", "--buildid-dir", user.parent / "cache", "script", "--ns")
    options = ("-i", user.parent / "user", "--itrace=i1i", "-F", "time,ip")
    lines = run(*command, *options, "--tid", tid).stdout.splitlines()[-20_000:]
    found = instructions(rows("insns", user, "--tid", tid, "--bounds"))[-20_000:]
    tsc = rows("info", user)[0]["tsc"]
    for line, row in zip(lines, found, strict=True):
        time, ip = line.split()
        ns = int(tsc["time_zero"]) + (
            int(row["tsc"]) * tsc["time_mult"] >> tsc["time_shift"]
        )
        perf_ns = int(re.sub(r"\D", "", time)) - ns % 2**64 + row["time_ns"]
        assert f"0x{ip}" == row["ip"]
        assert row["earliest_ns"] <= row["time_ns"] <= row["latest_ns"]
        assert row["earliest_ns"] - 2 <= perf_ns <= row["latest_ns"] + 2


def test_what_a_trace_does_not_tell_is_null(untimed):
    (row,) = instructions(rows("insns", untimed, "-n", 1, "--bounds", "--wall"))
    keys = ("time_ns", "cpu", "earliest_ns", "latest_ns", "tsc", "wall")
    assert [row[key] for key in keys] == [None] * len(keys)
    assert " unknown " in flightpt("insns", untimed, "-n", 1, "--wall").stdout


def test_wrong_requests_are_explained(user):
    first, second = copies(user)
    other = next(row for row in listing(user) if row["tid"] == second)["id"]
    for status, options, words in (
        (2, ("--id", "12"), '"12" is not an id'),
        (1, ("--id", "0.0.999999999"), "nothing with the id 0.0.999999999"),
        (1, ("--id", other, "--tid", first), f"{other} lies outside the selected"),
        (2, ("--tail", 5, "-n", 5), "--tail cannot be used with --count"),
        (2, ("--no-events", "--only-events"), "contradict"),
    ):
        done = flightpt("insns", user, *options, status=status)
        assert words in done.stderr and not done.stdout
