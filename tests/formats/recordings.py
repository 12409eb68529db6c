"""What stock perf records in the virtual machine, for the tests of this folder."""

from tests.support import program
from tools.vm import Machine

DETERMINISTIC = program("deterministic")
MACHINE = Machine(
    programs=["perf", DETERMINISTIC, program("exec-from-thread"), "/usr/bin/sha1sum"]
)

# Two copies that hop between the CPUs, beside a program with libraries.
SCRIPT = r"""
work='deterministic & deterministic & /usr/bin/sha1sum /etc/passwd; wait'
record() { perf --buildid-dir /out/cache record -q "$@"; }

record -o user -a -e intel_pt//u -- sh -c "$work"
record -o kernel -a --kcore -e intel_pt// -- sh -c "$work"
record -o cyc -a -e intel_pt/cyc/u -- sh -c "$work"
record -o noretcomp -a -e intel_pt/noretcomp/u -- sh -c "$work"
record -o compressed -a -z -e intel_pt//u -- sh -c "$work"
record -o - -a -e intel_pt//u -- sh -c "$work" > pipe
record -o per-task -e intel_pt//u -- sh -c "$work"
record -o per-task-kernel --kcore -e intel_pt// -- sh -c \
    'deterministic; echo 1 > /proc/sys/kernel/sched_schedstats; deterministic; true'
record -o per-thread --per-thread -e intel_pt//u -- deterministic
record -o untimed --per-thread -e intel_pt/tsc=0,mtc=0/u -- deterministic
record -o build-ids -a --buildid-mmap -e intel_pt//u -- \
    sh -c 'exec-from-thread deterministic; true'

echo 1 > /proc/sys/kernel/perf_event_paranoid
su nobody -c "perf record -q -N -o /tmp/own -e intel_pt//u -- sh -c '$work'"
cp /tmp/own unprivileged

snap='kill -USR2 $PPID; sleep 0.3'
record -o snapshot -a -Se -m,1024 -e intel_pt/mtc_period=6/u -- \
    sh -c "deterministic; $snap; deterministic; $snap; deterministic"
record -o snapshot-wrapped -a -Se -m,8 -e intel_pt/mtc_period=6/u -- \
    sh -c "deterministic; $snap; $work; $work; $snap; $snap; deterministic"

# With fewer pages, the kernel's driver can write past bytes that perf has yet to read.
record -o full-buffer -a -m,8 -e intel_pt//u -- \
    sh -c 'kill -STOP $PPID; for i in 1 2 3 4 5 6; do deterministic; done
        kill -CONT $PPID; sleep 0.3; deterministic'
pt-overflow 3000
record -o overflow -a -e intel_pt//u -- sh -c "$work"
pt-overflow 0

record -o no-pt -e cpu-clock -- true
record -o no-clock -a -e intel_pt/tsc=0,mtc=0/u -- true
"""
