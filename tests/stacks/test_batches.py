"""`calls` on more calls than it holds at once, in a trace that is written by hand."""

import shlex

import pytest

from tests.stacks.raw import TRACING_OFF, raw_bundle, tip, tnt
from tests.support import run
from tools.project import FLIGHTPT

LOOP, LEAF, CALLER = "code+0x0", "code+0x8", "code+0x9"
CODE = (
    b"\xe8\x03\x00\x00\x00\x75\xf9\xc3"  # loop: call leaf; jne loop; ret
    b"\xc3"  # leaf: ret
    b"\xe8\xf2\xff\xff\xff\x0f\x05"  # caller: call loop; syscall
)
TNT_BYTES = 750000
LEAVES = 3 * TNT_BYTES + 1
LOOP_INSNS = 3 * LEAVES + 1


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """It starts in the loop, which returns to its caller and is called once more."""
    rounds = tnt(1, 1, 1, 1, 1, 1) * TNT_BYTES + tnt(1, 0)
    packets = [rounds, tip(0x1009), rounds, tnt(1), TRACING_OFF]
    return raw_bundle(
        tmp_path_factory.mktemp("batches"), {("code", 0x1000): CODE}, packets
    )


def runs(bundle, *options):
    """(repeats, instructions, depth, function) for each run of like rows."""
    command = shlex.join(map(str, [FLIGHTPT, "calls", bundle, *options]))
    pipeline = f"{command} | tail -n +3 | cut -c 42- | uniq -c"
    for line in run("bash", "-o", "pipefail", "-c", pipeline).stdout.splitlines():
        repeats, insns, name = line.split()[:3]
        indent = line.index(name) - len(line[: line.index(name)].rstrip())
        if name != "[syscall]":
            yield int(repeats), int(insns), indent // 2 - 1, name


@pytest.mark.parametrize("options", [["-j1"], ["-j3"], ["--function", CALLER]])
def test_calls_that_outlast_a_batch_have_their_totals_and_callers(bundle, options):
    loop = [(1, LOOP_INSNS, 1, LOOP), (LEAVES, 1, 2, LEAF)]
    assert list(runs(bundle, *options)) == [
        (1, 2 * LOOP_INSNS + 2, 0, CALLER),
        *loop,
        *loop,
    ]


def test_a_depth_counts_from_a_caller_that_a_later_batch_reveals(bundle):
    assert list(runs(bundle, "--depth=1")) == [
        (1, 2 * LOOP_INSNS + 2, 0, CALLER),
        *[(1, LOOP_INSNS, 1, LOOP)] * 2,
    ]


def test_a_chosen_function_has_its_depth_in_every_batch(bundle):
    assert list(runs(bundle, "--function", LEAF)) == [(2 * LEAVES, 1, 2, LEAF)]
