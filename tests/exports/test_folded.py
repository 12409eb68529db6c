import collections
import re

import pytest

from tests.exports import recordings as known
from tests.exports.recordings import thread_named
from tests.support import flightpt, program, rows, single_step


def folded(bundle, *options):
    text = flightpt("export", bundle, "--format", "folded", *options).stdout
    lines = [line.rsplit(" ", 1) for line in text.splitlines()]
    stacks = {tuple(stack.split(";")): int(weight) for stack, weight in lines}
    assert len(stacks) == len(lines) and all(stacks.values())
    return stacks


def by_instructions(bundle, *options):
    return folded(bundle, "--weight", "instructions", *options)


def stacks_of_calls(bundle, *options):
    """The same from `calls`, which learns of outer frames by reading twice."""
    stacks, paths = collections.Counter(), collections.defaultdict(list)
    for row in rows("calls", bundle, *options):
        path = paths[row["tid"]]
        path[row["depth"] :] = [row["function"]]
        stacks[tuple(path)] += row["self_instructions"]
    return +stacks


@pytest.mark.parametrize("name", ["kernel", "overflow"])
def test_stacks_are_those_of_the_call_tree(recorded, name):
    bundle = recorded(name)
    chosen = "--tid", thread_named(bundle, "cook")["tid"]
    stacks = collections.Counter()
    for (_, *stack), weight in by_instructions(bundle, *chosen).items():
        stacks[tuple(stack)] += weight

    assert stacks == stacks_of_calls(bundle, *chosen)


def test_instructions_are_those_that_single_stepping_counts(recorded):
    stacks = by_instructions(recorded("user"), "--comm", "deterministic")
    own = sum(
        w for stack, w in stacks.items() if stack[:2] == ("deterministic", "_start")
    )

    assert own == len(single_step(program("deterministic")))


def test_time_is_the_threads_time_on_cpus(recorded):
    bundle = recorded("kernel")
    cook = thread_named(bundle, "cook")
    stacks = folded(bundle, "--tid", cook["tid"])

    assert sum(stacks.values()) == pytest.approx(cook["on_cpu_ns"], rel=1e-4)
    assert any(stack[-3:] == ("cook_order", "chop", "cut") for stack in stacks)


def test_folding_keeps_the_total_and_the_heavy_stacks(recorded):
    bundle = recorded("kernel")
    whole, few = by_instructions(bundle), by_instructions(bundle, "--max-slices", 2000)

    assert len(few) <= 2000 < len(whole)
    assert sum(few.values()) == sum(whole.values())
    assert all(few[stack] <= whole[stack] for stack in few if stack[-1] != "[folded]")
    heaviest = max(whole, key=whole.get)
    assert few[heaviest] == pytest.approx(whole[heaviest], rel=0.05)
    said = flightpt("export", bundle, "-f", "folded", "--max-slices", 2000).stderr
    assert "folded the lightest stacks" in said


def test_odd_names_and_deep_stacks_keep_the_lines_sound(recorded):
    stacks = by_instructions(recorded("unruly"))
    spins = {stack: weight for stack, weight in stacks.items() if stack[-1] == "spin"}

    assert not any(
        re.search(r"[^ -~]", name) for stack in stacks for name in set(stack)
    )
    assert {stack[0] for stack in spins} == {known.COMM.replace(";", ":")}
    callers = {stack[-2][:40]: weight for stack, weight in spins.items()}
    once = callers["[deeper]"]
    assert len(spins) == 4
    assert callers == {
        known.MARKUP.replace(";", ":"): 50 * once,
        "longname" * 5: 50 * once,
        "[deeper]": once,
    }
    assert max(map(len, stacks)) == 1 + 2000 + 2


def test_a_trace_without_time_is_weighed_by_instructions(untimed):
    assert [(stack[1:], w) for stack, w in folded(untimed).items()] == [(("main",), 21)]
