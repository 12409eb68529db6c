"""The emulator: whether it can host the model, and how it is started."""

import functools
import shutil
from pathlib import Path

from tools.vm.errors import MachineError, tool_output

PROGRAM = "qemu-system-x86_64"
SUPPORTED_VERSION = "7.2"
# perf and the kernel set PT up only on an Intel CPU. This one is a Skylake server.
# Without RDRAND, the first program to want random bytes would spin for a second.
CPU = (
    "qemu64,vendor=GenuineIntel,family=6,model=85,stepping=4,level=0x15,"
    "+ssse3,+sse4.1,+sse4.2,+popcnt,+rdtscp,+rdrand"
)


@functools.cache
def check_can_host(plugin: Path) -> None:
    """The plugin reaches into QEMU's internals, which differ from build to build."""
    remedy = f"it needs QEMU {SUPPORTED_VERSION} as Debian 12 builds it"
    version = tool_output(PROGRAM, "--version").splitlines()[0]
    if f"version {SUPPORTED_VERSION}." not in version:
        raise MachineError(f"{version} cannot host the PT model: {remedy}")
    needed = _symbols(plugin, "--undefined-only", "--no-weak")
    known = _symbols(Path(shutil.which(PROGRAM) or PROGRAM))
    missing = sorted(n for n in needed - known if "@" not in n and n[:2] != "g_")
    if missing:
        raise MachineError(
            f"this QEMU cannot host the PT model, since it does not export "
            f"{', '.join(missing)}: {remedy}"
        )


def _symbols(binary: Path, *options: str) -> set[str]:
    listing = tool_output("nm", "--dynamic", "--just-symbols", *options, binary)
    return set(listing.split())


def arguments(
    plugin: Path, coarse_mtc: bool, tsc_khz: int, console: Path, disks: list[Path]
) -> list[str]:
    """The script's output goes to stdout, and the disks become /dev/vda, /dev/vdb."""
    words = [PROGRAM, "-accel", "tcg,thread=multi", "-cpu", CPU, "-no-reboot"]
    words += ["-nodefaults", "-nic", "none", "-display", "none"]
    words += [
        "-plugin",
        f"{_escaped(plugin)},coarse_mtc={'on' if coarse_mtc else 'off'}"
        f",ratio={round(tsc_khz / 100_000)}",
    ]
    words += ["-serial", f"file:{console}", "-serial", "stdio"]
    # Not NVMe, which needs no module: QEMU 7.2's stalls for good under deep queues.
    for disk in disks:
        words += ["-drive", f"file={_escaped(disk)},format=raw,if=virtio,cache=unsafe"]
    return words


def _escaped(path: Path) -> str:
    return str(path).replace(",", ",,")
