"""Runs a shell script in a virtual machine that has Intel PT."""

import argparse
import sys
from pathlib import Path

from tools.vm import Machine, MachineError
from tools.vm.kernel import METAPACKAGES


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tools.vm", description=__doc__)
    script = parser.add_mutually_exclusive_group(required=True)
    script.add_argument("script", nargs="?", type=argparse.FileType(), help="or -")
    script.add_argument("-c", "--command", help="the script itself")
    add = parser.add_argument
    add("-o", "--out", type=Path, default=Path(), help="receives the guest's /out")
    add("-p", "--program", action="append", default=[], help="copied with libraries")
    add("-f", "--file", action="append", default=[], metavar="HOST[:GUEST]")
    add("-m", "--module", action="append", default=[], help="made ready for modprobe")
    add("--cpus", type=int, default=Machine.cpus)
    add("--memory", type=int, default=Machine.memory_mib, metavar="MIB")
    add("--kernel", choices=METAPACKAGES, default=Machine.kernel)
    add("--append", default="", metavar="ARGUMENTS", help="for the kernel")
    add("--disk", type=Path, metavar="IMAGE", help="mounted at /disk, made if missing")
    add("--disk-size", type=int, default=Machine.disk_mib, metavar="MIB")
    add("--timeout", type=float, default=Machine.timeout_s, metavar="SECONDS")
    add("--coarse-mtc", action="store_true", help="offer no MTC period under 3 us")
    add("--console", action="store_true", help="show the kernel's messages at the end")
    return parser.parse_args()


def files_by_guest_path(specifications: list[str]) -> dict[str, Path]:
    pairs = [specification.partition(":") for specification in specifications]
    return {guest or str(Path(host).absolute()): Path(host) for host, _, guest in pairs}


def main() -> int:
    arguments = parse_arguments()
    machine = Machine(
        programs=arguments.program,
        files=files_by_guest_path(arguments.file),
        cpus=arguments.cpus,
        memory_mib=arguments.memory,
        kernel=arguments.kernel,
        kernel_arguments=arguments.append,
        modules=arguments.module,
        disk=arguments.disk,
        disk_mib=arguments.disk_size,
        timeout_s=arguments.timeout,
        coarse_mtc=arguments.coarse_mtc,
    )
    script = arguments.script.read() if arguments.script else arguments.command
    try:
        run = machine.run(script, arguments.out, echo=True)
    except MachineError as error:
        sys.exit(f"virtual machine: {error}")
    if arguments.console:
        sys.stderr.write(run.console)
    return run.status


sys.exit(main())
