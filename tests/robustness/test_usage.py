"""Mistyped words, and writes that fail."""

import shutil
import subprocess

import pytest

from tests.golden.files import GOLDEN, RECORDED
from tests.robustness.commands import PRINTERS, WRITERS, invoke
from tests.support import run
from tools.project import FLIGHTPT, RECORDER

FULL = "No space left on device"


@pytest.mark.parametrize(
    "words, nearest",
    [
        ([FLIGHTPT, "latncy"], "latency"),
        ([FLIGHTPT, "top", RECORDED, "--jsno"], "--json"),
        ([FLIGHTPT, "export", RECORDED, "--format", "perfeto"], "perfetto"),
        ([FLIGHTPT, "latency", RECORDED, "colatz_steps"], "collatz_steps"),
        ([FLIGHTPT, "order", RECORDED, "descend", "scrambel"], "scramble"),
        ([RECORDER, "stauts"], "status"),
        ([RECORDER, "run", "-o", "x", "--for", "1s", "--sise=1G"], "--size"),
        ([RECORDER, "pack", "ring", "--epoc", "1", "--lsat", "1s"], "--last"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistyped_word_gets_the_nearest(words, nearest):
    done = run(*words, status=None)
    assert done.returncode in (1, 2) and nearest in done.stderr.split("did you mean")[1]


def test_the_options_of_a_recorded_command_are_its_own():
    done = run(RECORDER, "run", "--for", "1s", "ls", "--colour", status=2)
    assert "--for or a command" in done.stderr


def test_a_value_may_look_like_an_option():
    assert not invoke("threads --json --comm --odd", RECORDED).stdout


@pytest.mark.parametrize("line", PRINTERS + WRITERS)
def test_a_failed_write_is_a_failure(line):
    said = invoke(line, RECORDED, "-o", "/dev/full", status=1).stderr
    assert "/dev/full" in said
    assert FULL in said or line.endswith(("lldb", "perf"))  # Those make a folder.


@pytest.mark.parametrize(
    "line",
    [
        "report --look-back far",
        "timeline --event none",
        "insns --id 1.2",
        "calls --function absent",
        "stack --at 1h",
        "top --sort none",
        "latency absent",
        "why 1.2",
        "crash --look-back far",
        "order descend absent",
    ],
)
def test_a_refused_command_leaves_the_output_alone(line, tmp_path):
    (file := tmp_path / "earlier").write_text("kept")
    assert invoke(line, RECORDED, "-o", file, status=None).returncode in (1, 2)
    assert file.read_text() == "kept"


@pytest.mark.parametrize("line", ["threads", "threads --json --comm absent"])
def test_the_output_replaces_a_longer_file(line, tmp_path):
    (file := tmp_path / "earlier").write_text("earlier\n" * 10000)
    invoke(line, RECORDED, "-o", file)
    assert file.read_text() == invoke(line, RECORDED).stdout


def test_import_and_pack_fail_when_their_write_does(tmp_path):
    ring = shutil.copytree(GOLDEN / "ring", tmp_path / "ring")
    ring.chmod(0o700)
    for words in [RECORDER, "pack", ring], [
        FLIGHTPT,
        "import",
        GOLDEN / "per-cpu.data",
    ]:
        assert FULL in run(*words, "-o", "/dev/full", status=1).stderr


def test_a_full_standard_output_is_a_failure():
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [FLIGHTPT, "top", RECORDED], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert done.returncode == 1 and FULL in done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffring = {}\r\n",
        "RING\u00a0=\u00a0{}\u00a0\n",
        'On = Crash\nResolution = Cycle\n  ring="{}"  # ours',
    ],
)
def test_a_hand_edited_configuration_names_the_same_ring(text, tmp_path):
    config, ring = tmp_path / "config", tmp_path / "my ring"
    config.write_bytes(text.format(ring).encode())
    expected = run(RECORDER, "status", "--ring", ring, status=1).stderr
    assert str(ring) in expected
    assert run(RECORDER, "status", "--config", config, status=1).stderr == expected
