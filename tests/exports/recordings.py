"""The inputs of this folder's tests, and what is known of them by construction."""

import struct

from tests.support import flightpt, program, rows
from tools.project import RECORDER
from tools.vm import Machine

REUSED_PID = 1000
MACHINE = Machine(
    programs=[RECORDER, *map(program, ["kitchen", "unruly", "deterministic"])], cpus=2
)
SCRIPT = f"""
record() {{ flightpt-rec run --resolution 3us "$@"; }}
record -o kernel.fpt -- kitchen
# It goes on for longer than the kitchen took, however slow the host is.
record --user -o lingering.fpt -- \\
    sh -c 'start=$(date +%s); kitchen; sleep $(($(date +%s) - start + 1))'
record --user -o user.fpt -- sh -c 'kitchen; deterministic'
record --user -o unruly.fpt -- unruly
record --user --on call:{program("kitchen")}:restock -o trigger.fpt -- kitchen
same_pid='echo {REUSED_PID - 1} > /proc/sys/kernel/ns_last_pid'
flightpt-rec run --no-pt -o no-pt.fpt -- \\
    sh -c "$same_pid; kitchen; $same_pid; deterministic; true"
pt-overflow 3000
record --user -o overflow.fpt -- kitchen
"""

# tests/programs/kitchen.c
ORDERS = 100
LATE_ORDER = 61
CUTS = 40 * ORDERS
DELIVERY_NS = 300_000_000

# tests/programs/unruly.c
DEPTH = 2600
MARKUP = "</script><img src=x onerror=alert(1)>; 7"
COMM = '<b>"\\;\\x0a\\x1b[2J\\xff'
HUGE_NAME_BYTES = 800_002


def thread_named(bundle, comm):
    (thread,) = [row for row in rows("threads", bundle) if row["comm"] == comm]
    return thread


CALLS_PER_SEGMENT = 3000


def endless_calls(folder, segments):
    """A bundle of one loop that calls an empty function, ever more slowly."""
    address = 0x400000
    code = bytes.fromhex("e802000000 75f9 c3")  # again: call f; jne again; f: ret
    psb, mode_64, psb_end = b"\x02\x82" * 8, b"\x99\x01", b"\x02\x23"
    fup = b"\xdd" + struct.pack("<Q", address)
    three_rounds = b"\xfe"
    tsc = 1 << 32
    with open(folder / "loop.pt", "wb") as pt:
        for segment in range(segments + 1):
            tsc += CALLS_PER_SEGMENT * (100 + 3000 * segment // segments)
            pt.write(psb + b"\x19" + tsc.to_bytes(7, "little") + mode_64 + fup)
            pt.write(psb_end)
            pt.write(three_rounds * (CALLS_PER_SEGMENT // 3) * (segment < segments))
    (folder / "loop.bin").write_bytes(code)
    bundle = folder / f"loop-{segments}.fpt"
    flightpt(
        *("import", "--raw", folder / "loop.pt", "--cpu-model", "6/85/4"),
        *("--code", f"{folder / 'loop.bin'}:{address}", "--nominal-ratio", 10),
        *("-o", bundle),
    )
    return bundle
