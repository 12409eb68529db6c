"""Wrong usage and configuration files, which need no privileges."""

import os

import pytest

from tests.support import run
from tools.project import RECORDER


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        ("snapp", "did you mean snap?"),
        ("run --size 12x", '--size: "12x" is not a size'),
        ("run --for 5", '--for: "5" is not a duration'),
        ("run --for 1s true", "not both"),
        ("run --cpus 3-1", "not a list of CPUs"),
        ("run --buffer 3M", "power of two"),
        ("run --on slow:/bin/sh:main", "is not a trigger"),
        ("run --no-pt --overwrite", "--no-pt turns off"),
        ("run --config /nowhere", "cannot read /nowhere"),
        ("pack /tmp", "-o FILE"),
        ("status extra", 'unexpected argument "extra"'),
    ],
)
def test_wrong_usage_is_named(arguments, complaint):
    assert complaint in run(RECORDER, *arguments.split(), status=2).stderr


def status_with(tmp_path, config, *flags, status):
    (tmp_path / "conf").write_bytes(config)
    return run(RECORDER, "status", *flags, "--config", tmp_path / "conf", status=status)


@pytest.mark.parametrize(
    "config",
    [
        b"ring = /no/such ring\n",
        b"\xef\xbb\xbfring=/no/such ring\r\nuser\r\n",
        b"ring\xc2\xa0=\xc2\xa0/no/such ring",
        b"user = Yes\rring = /no/such ring",
        b"# a comment\n\n\tRing\t=\t/no/such ring  # another\ncpu_budget = 5 %\n",
        b'--ring "/no/such ring"\non = crash\non = slow:/bin/sh:a::b:1 ms\n',
    ],
)
def test_a_configuration_is_read_as_people_save_it(tmp_path, config):
    assert (
        "recording to /no/such ring\n" in status_with(tmp_path, config, status=1).stderr
    )


def test_a_flag_wins_over_the_file(tmp_path):
    done = status_with(tmp_path, b"ring = /no/file", "--ring", "/no/flag", status=1)
    assert "/no/flag" in done.stderr


@pytest.mark.parametrize(
    "config, complaint",
    [
        (
            b"user\nsise = 1G\n",
            'line 2: there is no setting "sise"\n  did you mean size',
        ),
        (b"size = 1,5G\n", 'line 1: size: "1,5G" is not a size'),
        (b"ring\n", "line 1: ring: it needs a value"),
        (b'ring = "/a\n', "closing quote"),
        ("user".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_bad_configuration_names_the_cause(tmp_path, config, complaint):
    assert complaint in status_with(tmp_path, config, status=2).stderr


def test_buffers_that_a_snapshot_could_not_keep_are_refused(tmp_path):
    flags = "--overwrite --cpus 0-99 -o never.fpt --for 1s".split()
    said = run(RECORDER, "run", *flags, status=1, cwd=tmp_path).stderr
    assert "raise --size to 1600M" in said


@pytest.mark.parametrize("command", ["doctor", "run --for 1s -o never.fpt"])
def test_without_pt_it_gives_the_reason_and_the_remedy(tmp_path, command):
    if os.path.exists("/sys/bus/event_source/devices/intel_pt"):
        pytest.skip("this machine has PT")
    said = run(RECORDER, *command.split(), status=1, cwd=tmp_path).stderr
    assert "no Intel PT" in said and "--no-pt" in said
    assert not list(tmp_path.iterdir())
