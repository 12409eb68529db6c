"""Reads from a bundle what these tests compare with the truth."""

import collections
import json
import re
import shlex

from tests.support import flightpt, rows

# Kernel addresses are longer. Matching the text is much quicker than parsing it.
USER_INSTRUCTION = re.compile(r'"tid":(\d+),"ip":"(0x\w{1,12})"')
MARKS = ["mark_a", "mark_b", "mark_c", "mark_d"]


def record(name, commands, options=""):
    """Guest script that records the commands. What they tell goes to NAME.told."""
    script = shlex.quote("\n".join(commands))
    recorder = f"flightpt-rec run -o {name}.fpt {options}"
    return f"{recorder} -- sh -ec {script} >{name}.told\n"


def told(bundle):
    """What the recorded programs said with tell()."""
    lines = bundle.with_suffix(".told").read_text().splitlines()
    return {key: int(value) for key, value in map(str.split, lines)}


def rows_with(text, *arguments):
    """The rows that contain `text`. Parsing all would take far longer."""
    lines = flightpt(*arguments, "--json").stdout.splitlines()
    return [json.loads(line) for line in lines if text in line]


def calls_of(functions, bundle, *selection):
    """The calls of these functions, oldest first."""
    options = [f"--function={name}" for name in functions]
    found = rows("calls", bundle, "--depth=0", *options, *selection)
    return sorted(found, key=lambda call: call["start_ns"])


def marks(bundle, *selection):
    """The names of the marks that were called, in order."""
    return [call["function"] for call in calls_of(MARKS, bundle, *selection)]


def call_counts(bundle, *selection):
    counts = collections.Counter()
    for row in rows("top", bundle, *selection):
        counts[row["function"]] += row["calls"]
    return counts


def user_addresses(bundle, *selection):
    """For each tid, the user-mode instructions that it executed."""
    threads = collections.defaultdict(list)
    listing = flightpt("insns", bundle, "--json", *selection).stdout
    for tid, ip in USER_INSTRUCTION.findall(listing):
        threads[int(tid)].append(int(ip, 16))
    return threads


def gap_causes(bundle, *selection):
    """How many gaps there are of each cause."""
    cpus = rows("info", bundle, "--coverage", *selection)
    return sum(
        (collections.Counter(cpu["gaps"]) for cpu in cpus), collections.Counter()
    )


def assert_all_code_fits(bundle, *selection):
    """No stretch of the trace, in the kernel or out of it, lacked or misread code."""
    assert not {"mismatch", "missing code", "damaged"} & set(
        gap_causes(bundle, *selection)
    )


def threads_named(bundle, comm):
    return [row for row in rows("threads", bundle) if row["comm"] == comm]


def assert_verifies_on_the_fast_path(bundle):
    [verdict] = rows("verify", bundle)
    assert verdict["ok"] and verdict["fast_path_share"] >= 0.99
