"""Records the golden files again: `python3 -m tests.golden.record`.

That is for a new format version alone, whose files go in a folder beside the old ones.
"""

import shutil
import tempfile
from pathlib import Path

import xxhash

from tests.golden.files import GOLDEN, PROGRAM
from tests.support import flightpt, program, run
from tools.project import RECORDER
from tools.vm import Machine

MACHINE = Machine(
    programs=[RECORDER, "perf"], files={PROGRAM: program("deterministic")}
)
SCRIPT = f"""
echo +pids > /sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/golden
flightpt-rec run --user --cgroup /sys/fs/cgroup/golden --resolution 3us --ring ring \\
    -- sh -c 'echo $$ > /sys/fs/cgroup/golden/cgroup.procs; exec {PROGRAM}'
record() {{ perf record -q --no-buildid --no-bpf-event -e intel_pt//u "$@"; }}
record -o per-thread.data --per-thread -- {PROGRAM}
record -o - -- {PROGRAM} > per-cpu.data
"""


def keep_only_our_code(ring):
    ours = xxhash.xxh3_128_hexdigest(program("deterministic").read_bytes())
    for content in (ring / "code").iterdir():
        if content.stem != ours:
            content.unlink()


def main():
    with tempfile.TemporaryDirectory() as name:
        guest = MACHINE.run(SCRIPT, Path(name))
        assert guest.status == 0, guest.output
        keep_only_our_code(guest.files / "ring")
        shutil.copytree(guest.files, GOLDEN)
        sysroot = guest.files / "root"
        (sysroot / "opt").mkdir(parents=True)
        shutil.copy(program("deterministic"), sysroot / "opt")
        source, imported = GOLDEN / "per-thread.data", GOLDEN / "imported.fpt"
        flightpt("import", source, "--sysroot", sysroot, "-o", imported)
    recorded = GOLDEN / "recorded.fpt"
    run(RECORDER, "pack", GOLDEN / "ring", "-o", recorded)
    flightpt("cut", recorded, "--comm", "deterministic", "-o", GOLDEN / "cut.fpt")


if __name__ == "__main__":
    main()
