import functools
import re

import pytest

from tests.formats.recordings import DETERMINISTIC, MACHINE, SCRIPT
from tests.support import flightpt, run


@pytest.fixture(scope="session")
def perf_files(run_guest):
    """The folder of what stock perf recorded, with its build id cache."""
    return run_guest(MACHINE, SCRIPT).files


@pytest.fixture(scope="session")
def imported(perf_files, tmp_path_factory):
    """Gives `imported(name, *options)`: the bundle of one of those recordings."""

    @functools.cache
    def import_once(name, *options):
        bundle = tmp_path_factory.mktemp("imported") / f"{name}.fpt"
        cache = ["--buildid-dir", perf_files / "cache"]
        flightpt("import", perf_files / name, *cache, *options, "-o", bundle)
        return bundle

    return import_once


@pytest.fixture
def bare(imported, tmp_path):
    """Gives `bare(name)`: the PT of a per-thread recording, by tar and zstd."""

    def extract(name):
        stored = run("tar", "-xOf", imported(name), "--wildcards", "pt/*", text=False)
        packets = run("zstd", "-dc", input=stored.stdout, text=False).stdout
        (tmp_path / "bare.pt").write_bytes(packets)
        return tmp_path / "bare.pt"

    return extract


@pytest.fixture
def bare_code(tmp_path):
    """The deterministic program's text, as FILE:ADDRESS."""
    run("objcopy", "-O", "binary", "-j", ".text", DETERMINISTIC, tmp_path / "text")
    sections = run("objdump", "-h", DETERMINISTIC).stdout
    address = re.search(r"\.text +\w+ +(\w+)", sections)[1]
    return f"{tmp_path}/text:0x{address}"
