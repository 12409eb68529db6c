"""`calls` on more calls than it holds at once, in a trace that is written by hand."""

import shlex

import pytest

from tests.support import flightpt, run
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
    folder = tmp_path_factory.mktemp("batches")
    start = b"\x02\x82" * 8 + b"\x99\x01\x7d" + (0x1000).to_bytes(6, "little")
    rounds = b"\xfe" * TNT_BYTES + b"\x0c"
    to_caller, compressed_return, disable = b"\x2d\x09\x10", b"\x06", b"\x01"
    trace = [start, b"\x02\x23", rounds, to_caller, rounds, compressed_return, disable]
    (folder / "code").write_bytes(CODE)
    (folder / "pt").write_bytes(b"".join(trace))
    source = ["--raw", folder / "pt", "--code", f"{folder}/code:0x1000"]
    flightpt("import", *source, "--cpu-model", "6/85/4", "-o", folder / "b")
    return folder / "b"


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
