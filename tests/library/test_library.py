import bisect
import os
import random
import re

import pytest

from tests.insns.recordings import DETERMINISTIC, copies, listing, recorded
from tests.support import rows, run, single_step
from tools.project import BUILD, ROOT

USERS = BUILD / "tests/library"
DETAILS = ("--bounds", "--symbols", "--kind", "--disassemble", "--source")


@pytest.fixture(scope="module")
def bundle(run_guest):
    return recorded(run_guest, "user")


def drive(bundle, *commands):
    done = run(USERS / "drive", bundle, input="\n".join(commands), errors="replace")
    assert done.stderr == ""
    return [line.split("\t") for line in done.stdout.splitlines()]


def fields(row):
    """What drive.c prints for a row of `flightpt insns`."""
    keys = ["id", "time_ns", "earliest_ns", "latest_ns", "tsc", "wall", "cpu", "tid"]
    if "ip" in row:
        keys += ["ip", "function", "kind", "disassembly", "line"]
    else:
        keys += ["event", "cause", "from_cpu"]
    row = {"wall": 0, "cause": "", **row}
    return [str(-1 if row.get(key) is None else row[key]) for key in keys]


@pytest.mark.parametrize("name", ["example", "example-static"])
def test_the_example_in_the_manual(name, bundle):
    text = run(USERS / name, bundle).stdout
    last = [f"{address:#x}" for address in single_step(DETERMINISTIC)[:-6:-1]]
    for tid in copies(bundle):
        lines = text.split(f"thread {tid} ran ")[1].splitlines()[1:6]
        assert [line.split()[0] for line in lines] == last
        assert lines[0].endswith(" _start: syscall")
    needed = run("readelf", "-d", USERS / name).stdout
    assert ("libflightpt.so.1" in needed) == (name == "example")


@pytest.mark.parametrize("options", [("-D", "libflightpt.so"), ("-g", "libflightpt.a")])
def test_it_exports_what_the_header_declares_and_no_more(options):
    header = (BUILD / "include/flightpt.h").read_text()
    declared = set(re.findall(r"^\w.*\b(flightpt_\w+)\(", header, re.M))
    names = run("nm", "--defined-only", "-j", *options, cwd=BUILD).stdout.split()
    assert set(names) == declared and len(declared) > 20


def test_an_installed_copy_serves_c_plus_plus(tmp_path):
    folder = os.path.relpath(BUILD, ROOT)
    make = ("make", "install-library", f"BUILD={folder}", f"PREFIX={tmp_path}")
    run(*make, cwd=ROOT)
    env = {**os.environ, "PKG_CONFIG_PATH": str(tmp_path / "lib/pkgconfig")}
    flags = run("pkg-config", "--cflags", "--libs", "flightpt", env=env).stdout.split()
    assert f"-L{tmp_path}/lib" in flags
    run("g++", "-xc++", USERS / "example.c", *flags, "-o", tmp_path / "example")


def test_threads_are_those_of_the_command_line(bundle):
    keys = ("pid", "tid", "comm", "instructions")
    threads = rows("threads", bundle)
    assert drive(bundle, "threads") == [[str(t[key]) for key in keys] for t in threads]
    total = str(sum(thread["instructions"] for thread in threads))
    assert drive(bundle, "count") == [[total, total]]


@pytest.mark.parametrize("of_one_thread", [False, True])
def test_any_walk_stays_on_the_rows_of_the_command_line(of_one_thread, bundle):
    tid = copies(bundle)[0]
    found = listing(bundle, *DETAILS, *(("--tid", tid) if of_one_thread else ()))
    times = [row["time_ns"] for row in found]
    choose = random.Random(1)
    commands, indexes = [], []

    def move(command, index):
        commands.append(command)
        indexes.append(max(-1, min(index, len(found))))

    for command, index in (("previous", len(found) - 1), ("first", 0)):
        move(command, index)
    for _ in range(60):
        for command, step in choose.sample([("next", 1), ("previous", -1)] * 2, 4):
            for _ in range(choose.randrange(40)):
                move(command, indexes[-1] + step)
        index, time = choose.randrange(len(found)), choose.choice(times) + 1
        move(
            *choose.choice(
                [
                    (f"id {found[index]['id']}", index),
                    (f"time {time}", bisect.bisect_left(times, time)),
                    (f"time {2**63 - 1}", len(found)),
                    ("last", len(found) - 1),
                ]
            )
        )
    setup = ["jobs 1", f"tid {tid}"] if of_one_thread else []
    assert drive(bundle, *setup, *commands) == [
        fields(found[index]) if 0 <= index < len(found) else ["end"]
        for index in indexes
    ]


def test_a_failed_seek_leaves_the_cursor_where_it_was(bundle):
    answers = drive(bundle, "next", "id 9.9.9", "id nine", "next")
    assert [answer[0] for answer in answers] == [
        listing(bundle)[0]["id"],
        "error",
        "error",
        listing(bundle)[1]["id"],
    ]


def test_no_file_makes_it_print_or_exit(bundle, tmp_path):
    path, data, choose = tmp_path / "bad.fpt", bundle.read_bytes(), random.Random(1)
    for absent in (path, tmp_path):
        assert drive(absent)[0][0] == "error"
    starts = [found.start() for found in re.finditer(rb"ustar", data)]
    outcomes = set()
    for attempt in range(40):
        at = min(choose.choice(starts) + choose.randrange(1500), len(data) - 1)
        rest = bytes([data[at] ^ 0xFF]) + data[at + 1 :] if attempt % 4 else b""
        path.write_bytes(data[:at] + rest)
        answers = drive(path, "threads", "last", "time 1", *["next"] * 50)
        outcomes.add(answers[0][0] == "error")
    assert outcomes == {False, True}
