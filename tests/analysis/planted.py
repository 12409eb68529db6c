"""What the programs under tests/programs plant, known from their source."""

import functools
import shlex

from tests.support import flightpt, rows
from tools.project import ROOT

CALLS = {"lock": 2000, "preempt": 2000, "branch": 2000, "reply": 200}
PLANTED = 123
# The guest's clock and the trace's differ a little, so this is less than the delay.
DELAY_NS = 99_000_000
# The recorder itself can take the CPU for a moment.
MOST_NS = DELAY_NS // 2
PARTS = ["running_ns", "interrupts_ns", "runnable_ns", "blocked_ns"]


def line_of(source, words):
    lines = (ROOT / "tests/programs" / source).read_text().splitlines()
    (number,) = [i for i, line in enumerate(lines, 1) if words in line]
    return number


@functools.cache
def calls(bundle, way):
    """The calls of handle() in one run of slow_call, slowest first."""
    return rows("latency", bundle, "handle", "--comm", way)


def planted_call(bundle, way):
    """By its turn: when the host stalls the guest, another call can be slower."""
    return sorted(calls(bundle, way), key=lambda call: call["start_ns"])[PLANTED]


def names(stack):
    """The user functions of a stack, outermost first."""
    return [frame["function"] for frame in reversed(stack) if not frame["kernel"]]


def frame_of(stack, function):
    return next(frame for frame in stack if frame["function"] == function)


def follow(text):
    """Runs the command that a finding ends with."""
    label, program, *arguments = shlex.split(text.splitlines()[-1])
    assert (label, program) == ("Next:", "flightpt")
    return flightpt(*arguments).stdout
