import hashlib

import pytest

from tests.support import flightpt

WRITERS = [
    ("export", "--format", "perfetto", "--max-slices", 20000),
    ("export", "--format", "chrome", "--max-slices", 20000),
    ("export", "--format", "folded", "--max-slices", 2000),
    ("export", "--format", "htr", "--last", "2ms"),
    ("report",),
]


@pytest.mark.parametrize("words", WRITERS, ids=lambda words: " ".join(words[:3]))
def test_any_number_of_workers_writes_the_same(recorded, words):
    def digest(jobs):
        written = flightpt(*words, recorded("kernel"), "-j", jobs, text=False).stdout
        return hashlib.sha256(written).hexdigest()

    assert digest(1) == digest(3)


@pytest.mark.parametrize("words", WRITERS, ids=lambda words: " ".join(words[:3]))
def test_a_failed_write_is_an_error(recorded, words):
    done = flightpt(*words, recorded("unruly"), "-o", "/dev/full", status=1)

    assert "No space left" in done.stderr


@pytest.mark.parametrize(
    "options, complaint",
    [
        (("--format", "perfeto"), "did you mean perfetto?"),
        (("--format", "svg"), "perfetto, chrome, folded, htr"),
        (("--format", "htr", "--max-slices", 100), "does not apply to htr"),
        (("--format", "folded", "--weight", "mass"), "time or instructions"),
        (("--max-slices", 0), "a number from"),
        (("--look-back", "far"), "--look-back"),
    ],
)
def test_wrong_usage_leaves_the_output_alone(recorded, tmp_path, options, complaint):
    (file := tmp_path / "earlier").write_text("kept")
    done = flightpt("export", recorded("user"), *options, "-o", file, status=2)

    assert complaint in done.stderr
    assert file.read_text() == "kept"


def test_a_flame_graph_needs_pt(recorded):
    done = flightpt("export", recorded("no-pt"), "--format", "folded", status=1)

    assert "without Intel PT" in done.stderr
