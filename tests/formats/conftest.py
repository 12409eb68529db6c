import functools

import pytest

from tests.formats.recordings import MACHINE, SCRIPT
from tests.support import flightpt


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
