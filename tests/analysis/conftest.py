"""One boot records every planted case, with and without kernel trace."""

import pytest

from tests.support import program
from tools.project import RECORDER
from tools.vm import Machine

SCRIPT = """
ip link set lo up
echo -1 >/proc/sys/kernel/sched_rt_runtime_us
# Behind real-time threads, it would hold back loopback packets.
chrt -f -p 3 $(grep -l ksoftirqd/1 /proc/[0-9]*/comm | cut -d/ -f3)
cat >/tmp/slow <<END
for way in lock preempt branch reply; do slow_call \\$way || exit; done
END
cat >/tmp/crashes <<END
ulimit -s 512
for way in smash smash-wide protector null null-jump lost-stack wild \\
    overflow deep handled freed killed; do
    crashing \\$way
done
odd_returns
true
END
for name in slow crashes; do
    flightpt-rec run --resolution 3us -o $name-kernel.fpt -- sh /tmp/$name
    flightpt-rec run --resolution 3us -o $name-user.fpt --user -- sh /tmp/$name
done
pt-overflow 3000
flightpt-rec run --resolution 3us -o lossy.fpt --user -- slow_call branch
"""


@pytest.fixture(scope="session")
def recordings(run_guest):
    programs = map(program, ["slow_call", "crashing", "odd_returns"])
    return run_guest(
        Machine(programs=[RECORDER, "chrt", *programs], cpus=2), SCRIPT
    ).files


@pytest.fixture(scope="session", params=["kernel", "user"])
def side(request):
    return request.param


@pytest.fixture(scope="session")
def slow(recordings, side):
    return recordings / f"slow-{side}.fpt"


@pytest.fixture(scope="session")
def crashes(recordings, side):
    return recordings / f"crashes-{side}.fpt"
