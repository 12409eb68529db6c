"""The recordings of this folder, and call trees in a form that a test can spell out."""

import functools
from dataclasses import dataclass, field

from tests.support import program, rows, run
from tools.project import RECORDER
from tools.vm import Machine

# The kernel keeps 15 characters of a name, so each build runs under a short one.
PROGRAMS = {
    "O2": "stack-tricks",
    "O0": "stack-tricks-O0",
    "thunks": "stack-tricks-thunks",
    "inline": "stack-tricks-inline",
    "bare": "stack-tricks-bare",
    "throws-O2": "stack-throws",
    "throws-O0": "stack-throws-O0",
}
MODES = ["user", "kernel"]
KERNEL_ENTRIES = {"[syscall]", "[interrupt]", "[kernel]"}

SCRIPT = r"""
cd /tmp
tracing=/sys/kernel/tracing
cat > $tracing/uprobe_events << END
p:entry /tmp/probed:$PROBED
p:inside /tmp/probed:$LEAF
p:jump /tmp/probed:$JUMPS_AT_ONCE
r:exit /tmp/probed:$PROBED
END
echo 1 > $tracing/events/uprobes/enable

cat > scenes << 'END'
echo >&7
for each in O2 O0 thunks inline bare throws-O2 throws-O0; do ./$each; done
./jumper longjmp 10000
./pinger ping 1000000
./probed probe
if [ "$1" = user ]; then
    ulimit -s unlimited
    ./deep deep 500000
    ./deeper deep 1200000
fi
pt-overflow 5000
./spinner spin 3000
pt-overflow 0
END

record() {
    name=$1
    shift
    flightpt-rec run --resolution 3us -o "/out/$name.fpt" "$@"
}
mkfifo in out
for mode in user kernel; do
    ./waiter wait < in > out &
    exec 7> in
    read -r _ < out
    record $mode $([ $mode = kernel ] || echo --user) -- sh scenes $mode
    exec 7>&-
    wait
done
record pipeline -- sh -c 'taskset 1 seq 100 | taskset 2 sort -r | wc -l'
flightpt-rec run --no-pt -o /out/no-pt.fpt -- sh -c 'seq 100 | wc -l'
"""
ROLES = ["jumper", "pinger", "probed", "waiter", "spinner", "deep", "deeper"]


def address_of(path, symbol):
    lines = run("nm", path).stdout.splitlines()
    return next(
        int(line.split()[0], 16) for line in lines if line.endswith(f" {symbol}")
    )


def record(run_guest):
    """The folder with user.fpt, kernel.fpt, pipeline.fpt and no-pt.fpt."""
    tricks = program("stack-tricks")
    names = {**PROGRAMS, **dict.fromkeys(ROLES, "stack-tricks")}
    machine = Machine(programs=[RECORDER, *map(program, PROGRAMS.values())])
    preamble = [f"cp {program(file)} /tmp/{name}" for name, file in names.items()]
    preamble += [
        f"{symbol.upper()}={address_of(tricks, symbol):#x}"
        for symbol in ("probed", "leaf", "jumps_at_once")
    ]
    return run_guest(machine, "\n".join(preamble) + SCRIPT).files


@dataclass
class Call:
    row: dict
    callees: list = field(default_factory=list)

    @property
    def name(self):
        return self.row["function"]

    def __getitem__(self, key):
        return self.row[key]

    def walk(self):
        yield self
        for callee in self.callees:
            yield from callee.walk()

    def find(self, name):
        return [call for call in self.walk() if call.name == name]

    def user_callees(self):
        return [call for call in self.callees if call.name not in KERNEL_ENTRIES]

    def shape(self, names):
        """Such as "a(b:tail c)": the calls of `names` below it, and odd endings."""
        parts = [callee.sketch(names) for callee in self.user_callees()]
        return " ".join(filter(None, parts))

    def sketch(self, names):
        inner = self.shape(names)
        if self.name not in names:
            return inner
        end = "" if self["end"] == "return" else f":{self['end']}"
        doubt = "?" if self["inferred"] else ""
        return f"{self.name}{doubt}{end}" + (f"({inner})" if inner else "")


@functools.cache
def trees(bundle, *options):
    """The outermost calls that `flightpt calls` lists."""
    roots, paths = [], {}
    for row in rows("calls", bundle, *options):
        thread = row["tid"] or f"idle {row['cpu']}"
        call, path = Call(row), paths.setdefault(thread, [])
        while path and path[-1]["depth"] >= row["depth"]:
            path.pop()
        if path:
            assert row["depth"] == path[-1]["depth"] + 1
            assert row["caller"] == path[-1].name
        (path[-1].callees if path else roots).append(call)
        path.append(call)
    return roots


def all_calls(roots):
    return [call for root in roots for call in root.walk()]
