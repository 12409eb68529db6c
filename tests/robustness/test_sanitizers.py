"""The fuzzers, and other tests again under ASan, UBSan and TSan."""

import os
import sys

import pytest

from tests.golden.files import GOLDEN, RECORDED
from tests.robustness.commands import PRINTERS, WRITERS, words
from tests.support import run
from tools.fuzz.runner import fuzz
from tools.fuzz.seeds import TARGETS
from tools.project import BUILD, ROOT

# A report must not look like a command's own failure. GLib's slices hide from both.
SANITIZED = {
    **os.environ,
    **{f"{name}SAN_OPTIONS": "exitcode=66" for name in ["A", "UB", "T"]},
    "LSAN_OPTIONS": f"suppressions={ROOT}/tests/robustness/leaks:print_suppressions=0",
    "G_SLICE": "always-malloc",
}
UNDER_ASAN = [
    "tests/unit",
    "tests/golden",
    "tests/robustness/test_damage.py",
    "tests/robustness/test_names.py",
    "tests/robustness/test_usage.py",
]

pytestmark = pytest.mark.skipif(
    not (BUILD / "asan").exists(), reason="`make test` makes the sanitized builds"
)


@pytest.mark.parametrize("target", TARGETS)
def test_a_short_fuzzing_run_finds_nothing(target, tmp_path):
    status, log = fuzz(target, tmp_path, "-seed=1", "-runs=500")
    assert status == 0 and "Done 500 runs" in log, log[-6000:]


@pytest.mark.parametrize("tests", UNDER_ASAN)
def test_under_asan_and_ubsan(tests, tmp_path):
    environment = {**SANITIZED, "FLIGHTPT_BUILD": str(BUILD / "asan")}
    command = [sys.executable, "-m", "pytest", "-qx", f"--basetemp={tmp_path}", tests]
    done = run(*command, env=environment, cwd=ROOT, status=None, timeout=900)
    assert done.returncode == 0, done.stdout[-6000:]


@pytest.mark.parametrize("bundle", [RECORDED, GOLDEN / "cut.fpt"], ids=lambda p: p.stem)
@pytest.mark.parametrize("line", PRINTERS + WRITERS)
def test_under_tsan(line, bundle, tmp_path):
    # TSan cannot place its shadow memory under every kernel's address randomisation.
    command = ["setarch", "-R", BUILD / "tsan/flightpt", *words(line, bundle), "-j4"]
    run(*command, "-o", tmp_path / "out", env=SANITIZED)
