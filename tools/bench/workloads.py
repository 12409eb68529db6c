"""The real programs that are recorded."""

from dataclasses import dataclass, field
from pathlib import Path

from tools.project import ROOT
from tools.vm import Machine

INPUTS = ROOT / "tools/bench/inputs"
CC1 = "/usr/lib/gcc/x86_64-linux-gnu/12/cc1"
PYTHON_LIBRARY = "/usr/lib/python3.11"
# Debian ships the server under this name, without the service that redis-server adds.
REDIS_SERVER = Path("/usr/bin/redis-check-rdb")
START_REDIS = """
/usr/bin/redis-server --save '' >/dev/null &
until redis-cli ping >/dev/null 2>&1; do sleep 0.1; done
"""
REDIS_CLIENT = "redis-benchmark -q -c 2 -t set,get,incr,lpush"


@dataclass(frozen=True)
class Workload:
    name: str
    command: str  # {size} stands for the amount of work.
    size: int
    programs: list[str]
    files: dict[str, Path] = field(default_factory=dict)
    setup: str = ""

    def machine(self, *tools: str | Path) -> Machine:
        programs = [*self.programs, *tools]
        # The guest is slow but its clock is not: coarse MTCs are as rare as on silicon.
        return Machine(
            programs, self.files, memory_mib=3072, timeout_s=1200, coarse_mtc=True
        )


def _compressor(name: str, options: str, size: int) -> Workload:
    return Workload(
        name,
        f"/usr/bin/{name} {options} -c /tmp/input",
        size,
        [f"/usr/bin/{name}"],
        {"/input": Path("/usr/bin/python3")},
        "head -c {size} /input >/tmp/input",
    )


PYTHON = Workload(
    "python",
    "python3 -S /words.py {size}",
    24,
    ["/usr/bin/python3"],
    {"/words.py": INPUTS / "words.py", PYTHON_LIBRARY: Path(PYTHON_LIBRARY)},
)
COMPILER = Workload(
    "cc1",
    "cc1 -quiet -O2 -w -nostdinc /tmp/input.c -o /dev/null",
    12,
    [CC1],
    {"/sample.c": INPUTS / "sample.c"},
    "for i in $(seq {size}); do sed s/sample_/copy$i/g /sample.c; done >/tmp/input.c",
)
ZSTD = _compressor("zstd", "-7 --single-thread --no-asyncio", 6_000_000)
REDIS = Workload(
    "redis",
    REDIS_CLIENT + " -n {size}",
    4000,
    ["redis-benchmark", "redis-cli", str(REDIS_SERVER)],
    {"/usr/bin/redis-server": REDIS_SERVER},
    START_REDIS,
)
PERL = Workload(
    "perl", "perl /words.pl {size}", 24, ["perl"], {"/words.pl": INPUTS / "words.pl"}
)
XZ = _compressor("xz", "-6", 600_000)

# The decoder is tuned on the first four only.
WORKLOADS = [PYTHON, COMPILER, ZSTD, REDIS, PERL, XZ]
