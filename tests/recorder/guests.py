"""Boots the scripts in guest/, and asks their bundles simple questions."""

from collections import Counter
from datetime import datetime
from pathlib import Path

from tests.support import program, rows
from tools.project import RECORDER
from tools.vm import Machine

KERNELS = ["6.1", "6.12"]
SCRIPTS = Path(__file__).parent / "guest"


class Results:
    """What a script left behind."""

    def __init__(self, folder):
        self.folder = folder

    def text(self, name):
        return (self.folder / name).read_text()

    def bundle(self, name):
        return self.folder / f"{name}.fpt"

    def pid(self, name):
        return int(self.text(f"{name}.pid"))

    def calls(self, bundle, process):
        """How often a process, named as in the script, called each function."""
        return calls(self.bundle(bundle), self.pid(process))


def boot(run_guest, script, programs=(), variables="", **settings):
    subjects = [program("subject"), program("subject-O0")]
    machine = Machine(programs=[RECORDER, *subjects, *programs], **settings)
    parts = [(SCRIPTS / name).read_text() for name in ("common.sh", script)]
    return Results(run_guest(machine, "\n".join([variables, *parts])).files)


def calls(bundle, pid):
    table = rows("top", bundle, "--pid", pid)
    return Counter({row["function"]: row["calls"] for row in table})


def gap_ns(bundle, cpu=None):
    """The time in gaps by cause, on one CPU or on all."""
    total = Counter()
    for row in rows("info", bundle, "--coverage"):
        if cpu in (None, row["cpu"]):
            total.update(row["gap_ns"])
    return total


def wall_s(text):
    return datetime.fromisoformat(text).timestamp()
