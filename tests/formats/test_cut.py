"""Cuts hold the same as the whole for what they keep, and nothing of the rest."""

import re
from pathlib import Path

import pytest

from tests.formats.listings import (
    KERNEL_START,
    differences,
    first_difference,
    kernel_symbols,
    ours,
    tids_named,
    user_part,
)
from tests.formats.recordings import DETERMINISTIC
from tests.support import flightpt, rows, run, single_step

PROGRAM = ["--comm", "deterministic"]


def cut(bundle, folder, *selection):
    flightpt("cut", bundle, *selection, "-o", folder / "cut.fpt")
    flightpt("verify", folder / "cut.fpt")
    return folder / "cut.fpt"


def window(bundle, start, end):
    length = rows("info", bundle)[0]["duration_ns"]
    return ["--from", f"{int(start * length)}ns", "--to", f"{int(end * length)}ns"]


def unpacked(bundle, members="*.zst"):
    stored = run("tar", "-xOf", bundle, "--wildcards", members, text=False).stdout
    return run("zstd", "-dc", input=stored, text=False).stdout


@pytest.mark.parametrize(
    "name, start, end",
    [
        ("user", 0.3, 0.6),
        ("kernel", 0.85, 0.9),
        ("full-buffer", 0.02, 0.99),
        ("snapshot-wrapped", 0.5, 1),
    ],
)
def test_a_window_keeps_its_rows_and_their_ids(imported, name, start, end, tmp_path):
    selection = window(imported(name), start, end)
    part = cut(imported(name), tmp_path, *selection)

    def listing(*arguments):
        """A hole at the start of a bundle is named after that start."""
        text = flightpt("insns", *arguments, "--json").stdout
        return re.sub(r"\.h\d+\.e\d+", "", text).splitlines()

    actual, expected = listing(part), listing(imported(name), *selection)
    assert len(actual) == len(expected) > 1000
    assert [pair for pair in zip(actual, expected) if pair[0] != pair[1]][:1] == []
    assert rows("threads", part) == rows("threads", imported(name), *selection)


def test_a_window_drops_the_trace_and_code_outside_it(imported, tmp_path):
    whole = imported("kernel")
    part = cut(whole, tmp_path, *window(whole, 0.5, 0.51))
    before, after = rows("info", whole)[0], rows("info", part)[0]
    assert after["raw_bytes"] < before["raw_bytes"]
    assert after["code_bytes"] < before["code_bytes"]


def test_a_cpu_that_is_left_out_says_so(imported, tmp_path):
    part = cut(imported("user"), tmp_path, "--cpu", 1)
    assert not differences(ours(part), ours(imported("user"), "--cpu", 1))
    gaps = rows("insns", part, "--cpu", 0)
    assert {row["cause"] for row in gaps} == {"cut"}


@pytest.mark.parametrize("name", ["user", "cyc", "overflow", "per-task", "untimed"])
def test_a_process_keeps_its_instructions_times_and_calls(imported, name, tmp_path):
    whole = imported(name)
    selection = ["--pid", tids_named(whole, "deterministic")[0]]
    part = cut(whole, tmp_path, *selection)

    def table(command, keys, *arguments):
        listed = rows(command, *arguments)
        return [[row.get(key) for key in keys.split()] for row in listed]

    def instructions(*arguments):
        keys = "ip cpu tid cause time_ns earliest_ns latest_ns"
        listed = table("insns", keys, "--no-events", "--bounds", *arguments)
        return [row for row in listed if row[2]]

    actual, expected = instructions(part), instructions(whole, *selection)
    assert [row[:3] for row in actual if row[0]] == [r[:3] for r in expected if r[0]]
    assert {row[3] for row in actual} == {row[3] for row in expected}
    pairs = zip((r for r in actual if r[0]), (r for r in expected if r[0]))
    timed = [(new, old) for new, old in pairs if old[4] is not None]
    assert [(new, old) for new, old in timed if not old[5] <= new[4] <= old[6]][
        :1
    ] == []
    assert sum(new[4] == old[4] for new, old in timed) >= 0.8 * len(timed)

    calls = "tid function caller depth end inferred"
    assert table("calls", calls, part) == table("calls", calls, whole, *selection)
    totals = "pid tid comm instructions calls"
    assert table("threads", totals, part) == table("threads", totals, whole, *selection)


def test_a_process_and_a_window_together(imported, tmp_path):
    whole = imported("user")
    times = [r["time_ns"] for r in rows("insns", whole, *PROGRAM, "--no-events")]
    selection = [*PROGRAM, "--from", f"{times[30_001]}ns", "--to", f"{times[90_003]}ns"]
    actual = ours(cut(whole, tmp_path, *selection))
    assert not differences(actual, ours(whole, *selection))


def packet_addresses(trace):
    """The addresses in PT that holds only the packets that our encoder writes."""
    sizes = {b"\x02\x82": 16, b"\x02\x23": 2, b"\x19": 8, b"\x99": 2}
    at, last, found = 0, 0, set()
    while at < len(trace):
        first = trace[at]
        size = sizes.get(trace[at : at + (2 if first == 2 else 1)], 1)
        last = 0 if size == 16 else last
        if first & 0x1F in (0x01, 0x0D, 0x11, 0x1D) and first >> 5:
            bits = {1: 16, 2: 32, 3: 48, 6: 64}[first >> 5]
            size += bits // 8
            low = int.from_bytes(trace[at + 1 : at + size], "little", signed=bits == 48)
            last = (0 if bits == 48 else last >> bits << bits) | low % 2**64
            found.add(last)
        at += size
    return found


@pytest.mark.parametrize("name", ["user", "kernel"])
def test_nothing_of_the_other_processes_is_left(imported, name, tmp_path):
    whole = imported(name)
    part = cut(whole, tmp_path, *PROGRAM)
    programs = ["/usr/bin/sha1sum", "/bin/busybox"]
    secrets = [b"/usr/bin/sha1sum", b"sha1sum\0", b"libc.so.6", b"/usr/bin/perf"]
    secrets += [Path(program).read_bytes()[0x4000:0x4040] for program in programs]
    everything, kept = unpacked(whole), unpacked(part) + part.read_bytes()
    assert [secret for secret in secrets if secret not in everything] == []
    assert [secret for secret in secrets if secret in kept] == []
    state = unpacked(part, "state/*")
    assert not re.search(rb"\b(sh|perf|busybox|migration/\d|rcu_preempt)\0", state)

    steps = single_step(DETERMINISTIC)
    in_trace = packet_addresses(unpacked(part, "pt/*"))
    assert len(in_trace) > 10 and set(user_part(in_trace)) <= {0, *steps}
    assert [row["comm"] for row in rows("threads", part)] == ["deterministic"] * 2
    for listing in ours(part).values():
        assert not first_difference(user_part(listing), steps)


def test_system_calls_and_faults_stay_and_interrupts_go(imported, perf_files, tmp_path):
    symbols = kernel_symbols(perf_files / "kernel")
    selection = ["--pid", tids_named(imported("kernel"), "sha1sum")[0]]
    part = cut(imported("kernel"), tmp_path, *selection)
    (before,) = ours(imported("kernel"), *selection).values()
    (after,) = ours(part).values()

    def entries(listing, name):
        return listing.count(symbols[name].start)

    for own in ["do_syscall_64", "exc_page_fault", "do_exit"]:
        assert entries(after, own) > 0.5 * entries(before, own) > 0
    assert entries(after, "do_syscall_64") == entries(before, "do_syscall_64")
    for borrowed in [
        "sysvec_apic_timer_interrupt",
        "hrtimer_interrupt",
        "irq_enter_rcu",
    ]:
        assert entries(after, borrowed) == 0 < entries(before, borrowed)
    assert entries(after, "__do_softirq") == 0

    remaining = iter(before)
    assert all(ip in remaining for ip in after), "the cut should only leave things out"
    assert user_part(after) == user_part(before) and max(after) > KERNEL_START
    gaps = [row for row in rows("insns", part, "--only-events") if "cause" in row]
    assert {(row["cause"], row["tid"]) for row in gaps} == {("cut", None)}


def test_rare_packets_survive(tmp_path):
    code = bytes.fromhex(
        "f30faee0"  # 0x1000: ptwrite %eax
        "c7f805000000"  # 0x1004: xbegin 0x100f
        "0f01d5 90 90"  # 0x100a: xend; nop; nop
        "0f05"  # 0x100f: syscall
        "40 40 cd80"  # 0x1011, in 32-bit mode: inc %eax; inc %eax; int $0x80
    )
    packets = b"\x02\x82" * 8 + bytes.fromhex(
        "0223 9901 310010"  # PSBEND, 64-bit mode, PGE
        "0212 78563412"  # PTW
        "9921 3d0410 9920 3d0a10 01"  # a transaction that commits, PGD
        "310410 9921 3d0410 9922 3d0a10 2d0f10 01"  # one that aborts
        "9902 311110 01"  # 32-bit mode
    )
    (tmp_path / "code").write_bytes(code)
    (tmp_path / "pt").write_bytes(packets)
    whole = tmp_path / "whole.fpt"
    options = ["--cpu-model", "6/85/4", "--code", f"{tmp_path}/code:0x1000"]
    flightpt("import", "--raw", tmp_path / "pt", *options, "-o", whole)

    expected = rows("insns", whole)
    events = {row.get("event") for row in expected}
    assert {"ptwrite", "tsx begin", "tsx commit", "tsx abort"} <= events
    assert ours(whole)[1][-3:] == [0x1011, 0x1012, 0x1013]
    assert rows("insns", cut(whole, tmp_path, "--pid", 1)) == expected


def test_a_cut_can_go_to_a_pipe(imported, tmp_path):
    command = ["cut", imported("untimed"), *PROGRAM, "-o", "-"]
    expected = cut(imported("untimed"), tmp_path, *PROGRAM).read_bytes()
    assert flightpt(*command, text=False).stdout == expected


def test_an_empty_selection_writes_nothing(imported, tmp_path):
    command = ["cut", imported("user"), "--pid", 1, "-o", tmp_path / "cut.fpt"]
    assert "no selected thread ran" in flightpt(*command, status=1).stderr
    assert not list(tmp_path.iterdir())
