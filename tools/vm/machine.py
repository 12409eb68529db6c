"""Boots the machine, runs one script in it, and brings its files back."""

import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Mapping, Sequence

from tools.project import BUILD, ROOT
from tools.vm import qemu
from tools.vm.errors import MachineError, tool_output
from tools.vm.initramfs import Initramfs
from tools.vm.kernel import Kernel

PLUGIN = BUILD / "vm/intel-pt.so"
GUEST_FILES = ROOT / "tools/vm/guest"
# The checks of clocks and lock-ups that are turned off would fail on a busy host.
KERNEL_ARGUMENTS = (
    "console=ttyS0 quiet panic=-1 oops=panic cryptomgr.notests "
    "tsc=reliable no_timer_check nowatchdog rcupdate.rcu_cpu_stall_suppress=1"
)
DISK_MODULES = ["virtio_pci", "virtio_blk"]
ACCOUNTS = {
    "/etc/passwd": b"root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n",
    "/etc/group": b"root:x:0:\nnogroup:x:65534:\n",
}


@dataclass(frozen=True)
class Run:
    status: int
    output: str  # The script's stdout and stderr.
    console: str  # The kernel's messages.
    files: Path  # What the script left in /out.


@dataclass(frozen=True)
class Machine:
    """docs/virtual-machine.md describes each field."""

    programs: Sequence[str | Path] = ()
    files: Mapping[str, Path] = field(default_factory=dict)  # By guest path.
    cpus: int = 2
    memory_mib: int = 2048
    kernel: str = "6.1"
    kernel_arguments: str = ""
    modules: Sequence[str] = ()
    disk: Path | None = None
    disk_mib: int = 256
    timeout_s: float = 300
    coarse_mtc: bool = False

    def run(self, script: str, out: Path, echo: bool = False) -> Run:
        """Runs `script` with `sh -e` in /out, whose files then appear in `out`."""
        if not PLUGIN.exists():
            raise MachineError(f"{PLUGIN} is missing: run `make vm`")
        qemu.check_can_host(PLUGIN)
        kernel = Kernel(self.kernel)
        with tempfile.TemporaryDirectory(prefix="flightpt-vm-") as name:
            work = Path(name)
            self._initramfs(work / "root", kernel, script).write(work / "initramfs")
            command = self._command(work, kernel)
            output, timed_out = _supervise(command, self.timeout_s, echo)
            console = (work / "console").read_text(errors="replace")
            status = None if timed_out else _unpack_results(work / "results", out)
        if status is None:
            why = f"ran over {self.timeout_s:g} s" if timed_out else "stopped early"
            raise MachineError(f"the machine {why}\n{output[-4000:]}{console[-8000:]}")
        return Run(status, output, console, out)

    def _initramfs(self, staging: Path, kernel: Kernel, script: str) -> Initramfs:
        root = Initramfs(staging)
        root.add_copy(GUEST_FILES / "init", "/init")
        root.add_copy(GUEST_FILES / "power-cut", "/usr/bin/power-cut")
        root.add_copy(Path("/bin/busybox"), "/usr/bin/busybox")
        for path, content in {**ACCOUNTS, "/script": script.encode()}.items():
            root.add_bytes(path, content)
        for program in [BUILD / "vm/pt-overflow", *self.programs]:
            root.add_program(program)
        for guest_path, host_path in self.files.items():
            root.add_copy(host_path, guest_path)
        for name, module in kernel.modules([*DISK_MODULES, *self.modules]).items():
            root.add_bytes(f"/lib/modules/{kernel.release}/{name}.ko", module)
        if self.disk:
            root.add_folder("/disk")
        return root

    def _command(self, work: Path, kernel: Kernel) -> list[str]:
        disks = [work / "results"]
        (work / "console").touch()
        with disks[0].open("wb") as results:
            results.truncate(self.memory_mib << 21)
        if self.disk:
            if not self.disk.exists():
                tool_output("/sbin/mkfs.ext4", "-q", self.disk, f"{self.disk_mib}M")
            disks.append(self.disk)
        tsc_khz = int(tool_output(BUILD / "vm/tsc-khz"))
        append = f"{KERNEL_ARGUMENTS} tsc_early_khz={tsc_khz} {self.kernel_arguments}"
        return [
            *qemu.arguments(PLUGIN, self.coarse_mtc, tsc_khz, work / "console", disks),
            *["-smp", str(self.cpus), "-m", str(self.memory_mib), "-append", append],
            *["-kernel", str(kernel.image), "-initrd", str(work / "initramfs")],
        ]


def _supervise(command: list[str], timeout_s: float, echo: bool) -> tuple[str, bool]:
    """Returns QEMU's output, and whether it had to be stopped."""
    lines = []
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as emulator:
        timer = threading.Timer(timeout_s, emulator.kill)
        timer.start()
        try:
            for line in emulator.stdout or ():
                lines.append(line)
                if echo:
                    sys.stdout.write(line)
                    sys.stdout.flush()
            return "".join(lines), timer.finished.is_set()
        finally:
            timer.cancel()
            emulator.kill()


def _unpack_results(disk: Path, out: Path) -> int | None:
    """Returns the script's exit status, or None if the guest never wrote one."""
    with disk.open("rb") as results:
        if not any(results.read(512)):
            return None
    out.mkdir(parents=True, exist_ok=True)
    extract = ["tar", "--extract", f"--file={disk}", "--no-same-owner", "--touch"]
    in_place = ["--strip-components=1", f"--directory={out}"]
    tool_output(*extract, *in_place, "--preserve-permissions", "out")
    return int(tool_output(*extract, "--to-stdout", "status"))
