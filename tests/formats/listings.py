"""Each thread's instruction addresses, as flightpt, perf and LLDB list them."""

import json
import math
import re
from collections import defaultdict

from tests.support import flightpt, rows, run

KERNEL_START = 1 << 63


def by_thread(pattern, text):
    threads = defaultdict(list)
    for tid, ip in re.findall(pattern, text):
        threads[int(tid)].append(int(ip, 16))
    return dict(threads)


def ours(bundle, *selection):
    listing = flightpt("insns", bundle, "--json", "--no-events", *selection).stdout
    return by_thread(r'"tid":(\d+),(?!.*"event").*?"ip":"(\w+)"', listing)


def perfs(data, *options, most=30_000_000):
    """None if perf goes past `most` lines: after a loss it can loop for ever."""
    script = ["script", "-f", "-i", data, "--itrace=i1i", "-F", "tid,ip"]
    bounded = ["bash", "-o", "pipefail", "-c", f'"$@" | head -n {most}', "-"]
    done = run(*bounded, "perf", *options, *script, status=None)
    if done.stdout.count("\n") == most:
        return None
    assert done.returncode == 0, done.stderr[-4000:]
    return by_thread(r"(?m)^ *(\d+) +(\w+)$", done.stdout)


def perfs_blind_spots(data, *options):
    """The CPU and the times from where perf fails to decode to where it goes on."""
    script = ["script", "-f", "-i", data, "--itrace=i1ie", "--ns", "-F", "cpu,time"]
    spots, since = [], {}
    for line in run("perf", *options, *script).stdout.replace(".", "").splitlines():
        if error := re.search(r"time (\d+) cpu (\d+) .* code (?!8:)", line):
            since.setdefault(int(error[2]), int(error[1]))
        elif (insn := re.match(r" *\[(\d+)\] +(\d+):", line)) and int(insn[1]) in since:
            spots.append((int(insn[1]), since.pop(int(insn[1])), int(insn[2])))
    return spots + [(cpu, start, math.inf) for cpu, start in since.items()]


def perf_ns(bundle, ticks):
    """A TSC on perf's clock, by the formula in perf_event.h."""
    tsc = rows("info", bundle)[0]["tsc"]
    scaled = ticks * tsc["time_mult"] >> tsc["time_shift"]
    return (scaled + int(tsc["time_zero"])) % 2**64


def perf_origin_ns(bundle):
    return perf_ns(bundle, int(rows("info", bundle)[0]["window"]["origin_tsc"]))


def lldbs(description, scratch):
    """Items as LLDB dumps them, errors included, for each thread that it has."""
    commands = ["-o", f"trace load {description}"]
    files = {}
    # LLDB numbers its targets and their threads in the order of the description.
    for target, process in enumerate(json.loads(description.read_text())["processes"]):
        commands += ["-o", f"target select {target}"]
        for index, thread in enumerate(process["threads"], 1):
            path = files[thread["tid"]] = scratch / f"{thread['tid']}.json"
            dump = f"thread trace dump instructions {index} -f -a -r -j -F {path}"
            commands += ["-o", dump]
    run("lldb-22", "-b", *commands)
    return {tid: json.loads(path.read_text()) for tid, path in files.items()}


def addresses(items):
    return [int(item["loadAddress"], 16) for item in items if "loadAddress" in item]


def user_part(listing):
    return [ip for ip in listing if ip < KERNEL_START]


def as_text(listing):
    return "".join(f"{ip:x}," for ip in listing)


def contains(whole, part):
    """Whether `part` appears in `whole`, unbroken."""
    return "," + as_text(part) in "," + as_text(whole)


def first_difference(actual, expected):
    """None if they are equal. pytest's own diff of a million items takes minutes."""
    if actual == expected:
        return None
    pairs = enumerate(zip(actual, expected))
    at = next((i for i, (a, b) in pairs if a != b), min(len(actual), len(expected)))
    around = slice(max(at - 2, 0), at + 3)
    return (
        f"at {at} of {len(actual)} and {len(expected)}: "
        f"{as_text(actual[around])} is not {as_text(expected[around])}"
    )


def differences(actual, expected):
    found = {
        tid: first_difference(actual.get(tid, []), expected.get(tid, []))
        for tid in {*actual, *expected}
    }
    return {tid: text for tid, text in found.items() if text}


def stretches(bundle, *selection, keep=lambda row: True):
    """The unbroken lists of addresses between one thread's gaps and unkept rows."""
    found = [[]]
    for row in rows("insns", bundle, "--no-events", *selection):
        if "event" in row or not keep(row):
            found.append([])
        else:
            found[-1].append(int(row["ip"], 16))
    return [stretch for stretch in found if stretch]


def tids_named(bundle, comm):
    return [row["tid"] for row in rows("threads", bundle) if row["comm"] == comm]


def kernel_symbols(perf_folder):
    """The range of addresses of each name in a recording's kcore_dir."""
    lines = (perf_folder / "kcore_dir/kallsyms").read_text().splitlines()
    starts = {line.split()[2]: int(line.split()[0], 16) for line in lines}
    ordered = sorted(set(starts.values()))
    ends = dict(zip(ordered, ordered[1:]))
    return {name: range(at, ends.get(at, at)) for name, at in starts.items()}
