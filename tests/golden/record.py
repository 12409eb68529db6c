"""Records the golden files again: `python3 -m tests.golden.record`.

That is for a new format version alone, whose files go in a folder beside the old ones.
"""

import shutil
import tempfile
from pathlib import Path

import xxhash

from tests.golden.files import GOLDEN, PROGRAM
from tests.support import flightpt, run
from tools.project import RECORDER, ROOT
from tools.vm import Machine

SCRIPT = f"""
echo +pids > /sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/golden
/opt/flightpt-rec run --user --cgroup /sys/fs/cgroup/golden --resolution 3us \\
    --ring ring -- sh -c 'echo $$ > /sys/fs/cgroup/golden/cgroup.procs; exec {PROGRAM}'
record() {{ perf record -q --no-buildid --no-bpf-event -e intel_pt//u "$@"; }}
record -o per-thread.data --per-thread -- {PROGRAM}
record -o - -- {PROGRAM} > per-cpu.data
"""


def build_program(path):
    """No path of the checkout may end up in the files."""
    flags = ["-O2", "-g", "-static", "-nostdlib", "-fno-stack-protector"]
    source = ["tests/programs/deterministic.c", f"-ffile-prefix-map={ROOT}=."]
    path.parent.mkdir(parents=True)
    run("gcc", *flags, *source, "-o", path, cwd=ROOT)
    return path


def keep_only_our_code(ring, executable):
    ours = xxhash.xxh3_128_hexdigest(executable.read_bytes())
    for content in (ring / "code").iterdir():
        if content.stem != ours:
            content.unlink()


def main():
    with tempfile.TemporaryDirectory() as name:
        sysroot = Path(name, "root")
        executable = build_program(Path(f"{sysroot}{PROGRAM}"))
        files = {PROGRAM: executable, "/opt/flightpt-rec": RECORDER}
        machine = Machine(programs=[RECORDER, "perf"], files=files)
        guest = machine.run(SCRIPT, Path(name, "out"))
        assert guest.status == 0, guest.output
        keep_only_our_code(guest.files / "ring", executable)
        shutil.copytree(guest.files, GOLDEN)
        source, imported = GOLDEN / "per-thread.data", GOLDEN / "imported.fpt"
        flightpt("import", source, "--sysroot", sysroot, "-o", imported)
    recorded = GOLDEN / "recorded.fpt"
    run(RECORDER, "pack", GOLDEN / "ring", "-o", recorded)
    flightpt("cut", recorded, "--comm", "deterministic", "-o", GOLDEN / "cut.fpt")


if __name__ == "__main__":
    main()
