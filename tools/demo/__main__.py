"""Records a small workload, then asks the bundle why one of its calls was slow."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

from tools.project import BUILD, FLIGHTPT, RECORDER
from tools.vm import Machine, MachineError

SHOP = BUILD / "demo/shop"
BUNDLE = BUILD / "demo/shop.fpt"
PT_DEVICE = Path("/sys/bus/event_source/devices/intel_pt")
TIMELINE_ROWS = 24


def record_on_hardware() -> None:
    print("Recording on this machine's Intel PT hardware.", flush=True)
    as_root = [] if os.geteuid() == 0 else ["sudo"]
    for command in (
        [str(RECORDER), "run", "-o", str(BUNDLE), "--", str(SHOP)],
        ["chown", str(os.getuid()), str(BUNDLE)],
    ):
        subprocess.run([*as_root, *command], check=True)


def record_in_virtual_machine() -> None:
    print(
        "This machine has no Intel PT, so recording in a virtual machine that emulates"
        " it.\nIts times are the emulator's, tens of times longer than real ones.",
        flush=True,
    )
    script = f"flightpt-rec run -o {BUNDLE.name} --size 256M -- shop"
    machine = Machine([RECORDER, SHOP], coarse_mtc=True)
    if machine.run(script, BUNDLE.parent, echo=True).status != 0:
        sys.exit("demo: the recording failed")


def command_line(command: str, *options: str) -> list[str]:
    return [os.path.relpath(FLIGHTPT), command, os.path.relpath(BUNDLE), *options]


def show(heading: str, command: list[str], first_rows: int | None = None) -> None:
    pipeline = shlex.join(command) + (f" | head -{first_rows}" if first_rows else "")
    print(f"\n# {heading}\n$ {pipeline}", flush=True)
    subprocess.run(pipeline, shell=True, check=True)


def first_row(command: list[str]) -> Any:
    listing = subprocess.run([*command, "--json"], check=True, capture_output=True)
    return json.loads(listing.stdout.splitlines()[0])


def investigate() -> None:
    show("Every thread that ran, on any CPU", command_line("threads"))
    latency = command_line("latency", "handle_order")
    slowest = first_row(latency)
    start = ["--from", f"{slowest['start_ns']}ns"]
    show("All CPUs, merged in time", command_line("timeline", *start), TIMELINE_ROWS)
    show("How long each order took", latency)
    show("Why the slowest was slow", command_line("why", slowest["id"]))


try:
    (record_on_hardware if PT_DEVICE.exists() else record_in_virtual_machine)()
    investigate()
except (MachineError, subprocess.CalledProcessError) as error:
    sys.exit(f"demo: {error}")
