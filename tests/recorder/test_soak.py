"""The budgets hold while the ring wraps. FLIGHTPT_SOAK=100 is the full size."""

import os

import pytest

from tests.golden import reader
from tests.recorder.guests import boot, gap_ns
from tests.support import rows


WRAPS = int(os.environ.get("FLIGHTPT_SOAK", 3))
SIZE_MIB = 12


@pytest.fixture(scope="module")
def guest(run_guest):
    variables = f"SIZE_MIB={SIZE_MIB} WRAPS={WRAPS} PROCESSES={100 * WRAPS}"
    return boot(run_guest, "soak.sh", variables=variables, timeout_s=300 + 60 * WRAPS)


def test_the_ring_never_exceeds_its_size(guest):
    sizes = [int(line.split()[0]) for line in guest.text("soak.kib").splitlines()]
    assert SIZE_MIB * 1024 * 0.85 < max(sizes) <= SIZE_MIB * 1024


def test_memory_and_descriptors_stay_flat(guest):
    heap_kib = [int(size) for size in guest.text("soak.heap").split()]
    assert heap_kib[-1] - heap_kib[len(heap_kib) // 2] < 2048
    descriptors = [int(count) for count in guest.text("soak.descriptors").split()]
    assert descriptors[-1] <= descriptors[0] + 4


def test_code_that_nothing_needs_is_dropped(guest):
    assert set(guest.text("code-early").split()) - set(guest.text("code-late").split())


def test_what_survives_decodes(guest):
    assert guest.calls("soak", "last")["step"] == 91
    causes = gap_ns(guest.bundle("soak")).keys()
    assert not causes & {"missing code", "mismatch", "damaged", "owner unknown"}


def test_jit_output_outlives_its_span_and_is_stored_once(guest):
    table = rows("top", guest.bundle("soak"), "--pid", guest.pid("jit"))
    assert sum(row["calls"] for row in table if row["function"] == "jitted_long") == 64
    streams = reader.read(guest.bundle("soak")).streams
    stored = b"".join(chunk.raw for chunks in streams.values() for chunk in chunks)
    assert stored.count(b"jitted_long\0\0\4\0\0\x90") == 64
