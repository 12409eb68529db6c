"""Imports of bare PT, taken out of a recording."""

import pytest

from tests.formats.listings import first_difference, ours
from tests.formats.recordings import DETERMINISTIC
from tests.support import flightpt, rows, single_step

CPU = ["--cpu-model", "6/85/4"]


def import_raw(trace, *options):
    bundle = trace.with_suffix(".fpt")
    flightpt("import", "--raw", trace, *options, "-o", bundle)
    return bundle


def assert_exact(bundle):
    (listing,) = ours(bundle).values()
    assert not first_difference(listing, single_step(DETERMINISTIC))


@pytest.mark.parametrize("name", ["per-thread", "untimed"])
@pytest.mark.parametrize("base", ["", ":0x400000"])
def test_with_an_elf_file(bare, name, base):
    assert_exact(import_raw(bare(name), *CPU, "--elf", f"{DETERMINISTIC}{base}"))


def test_with_bare_code(bare, bare_code):
    assert_exact(import_raw(bare("untimed"), *CPU, "--code", bare_code))


def test_the_clock_ratios_give_the_times_of_the_recording(bare, imported):
    (info,) = rows("info", imported("per-thread"))
    clock = info["tsc"]
    period = int(info["pt"]["config"], 16) >> 14 & 15
    bundle = import_raw(
        bare("per-thread"),
        *[*CPU, "--elf", DETERMINISTIC, "--mtc-period", period],
        *["--tsc-ratio", f"{clock['ctc_numerator']}:{clock['ctc_denominator']}"],
        *["--nominal-ratio", clock["nominal_ratio"]],
    )

    def times(bundle):
        return [row["time_ns"] for row in rows("insns", bundle, "--no-events")[::500]]

    # The nominal ratio gives the frequency to the nearest 100 MHz.
    tolerance = 1 / clock["nominal_ratio"]
    assert times(bundle) == pytest.approx(times(imported("per-thread")), rel=tolerance)


@pytest.mark.parametrize(
    "options, words",
    [
        ([], "--raw needs --cpu-model"),
        (["--cpu-model", "6/85"], "FAMILY/MODEL/STEPPING"),
        ([*CPU, "--code", "text"], "needs an address"),
        ([*CPU, "--mtc-period", "3"], "go together"),
    ],
)
def test_wrong_usage_is_explained(tmp_path, options, words):
    done = flightpt("import", "--raw", "x", *options, "-o", tmp_path / "x", status=2)
    assert words in done.stderr


def test_other_commands_say_how_to_import(bare):
    assert "import --raw" in flightpt("insns", bare("untimed"), status=1).stderr
