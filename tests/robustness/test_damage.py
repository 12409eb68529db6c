"""A bundle that was cut short or had a bit flipped."""

import json
import random
import tarfile

import pytest

from tests.golden import reader, writer
from tests.golden.files import RECORDED, extract_program
from tests.robustness.commands import PRINTERS, WRITERS, invoke
from tests.support import flightpt, single_step

SOUND = RECORDED.read_bytes()
with tarfile.open(RECORDED) as tar:
    MEMBERS = {member.name: member for member in tar}
CHUNKED = [name for name in MEMBERS if name.endswith(".zst")]


def flipped(tmp_path, offset, bit=0):
    damaged = bytearray(SOUND)
    damaged[offset] ^= 1 << bit
    (tmp_path / "damaged.fpt").write_bytes(damaged)
    return tmp_path / "damaged.fpt"


def cut(tmp_path, size):
    (tmp_path / "cut.fpt").write_bytes(SOUND[:size])
    return tmp_path / "cut.fpt"


def instructions(path):
    """By id, their addresses; and what was said on stderr."""
    done = flightpt("insns", path, "--no-events", "--json")
    found = map(json.loads, done.stdout.splitlines())
    return {row["id"]: row["ip"] for row in found if "ip" in row}, done.stderr


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    found, _ = instructions(RECORDED)
    stepped = single_step(extract_program(tmp_path_factory.mktemp("sysroot")))
    assert [int(ip, 16) for ip in found.values()] == stepped
    return found


@pytest.mark.parametrize("name", MEMBERS)
def test_a_damaged_tar_header_costs_nothing(name, truth, tmp_path):
    path = flipped(tmp_path, MEMBERS[name].offset + 125)
    assert instructions(path)[0] == truth
    assert "damaged" in flightpt("verify", path, status=1).stderr


@pytest.mark.parametrize("text", [b"time_mult", b"1,", b"{"])
def test_a_damaged_manifest_costs_nothing(text, truth, tmp_path):
    found, said = instructions(flipped(tmp_path, SOUND.index(text, 512), bit=1))
    assert found == truth and "damaged: manifest.json" in said


@pytest.mark.parametrize("name", CHUNKED)
@pytest.mark.parametrize("where", ["header", "frame"])
def test_a_damaged_chunk_is_named_and_nothing_is_made_up(name, where, truth, tmp_path):
    member = MEMBERS[name]
    offset = member.offset_data + (45 if where == "header" else member.size - 1)
    path = flipped(tmp_path, offset)
    found, said = instructions(path)
    assert found == truth or name in said
    assert set(found.values()) <= set(truth.values())
    assert name in flightpt("verify", path, status=1).stderr
    if name.startswith(("pt/0", "schedule/0")):
        assert {id: ip for id, ip in truth.items() if id[0] == "1"}.items() <= (
            found.items()
        )


def test_a_member_that_was_taken_out_is_not_replaced_by_the_next(tmp_path):
    with tarfile.open(RECORDED) as tar:
        files = {
            m.name: tar.extractfile(m).read() for m in tar if "code/" not in m.name
        }
    found, said = instructions(writer.write_tar(tmp_path / "less.fpt", files))
    assert not found and ": 0 of its" in said


def test_a_cut_bundle_gives_the_chunks_that_arrived(truth, tmp_path):
    last = MEMBERS[CHUNKED[-1]]
    assert reader.read(RECORDED).manifest["members"][-1]["lane"] == 1
    found, said = instructions(cut(tmp_path, last.offset_data + 10))
    assert found == {id: ip for id, ip in truth.items() if id[0] == "0"}
    assert last.name in said


@pytest.mark.parametrize("line", PRINTERS + WRITERS)
def test_every_command_names_damage_or_gives_the_same(line, tmp_path):
    def outcome(path, name):
        more = ["-o", tmp_path / name] if line in WRITERS else []
        done = invoke(line, path, *more, status=None, errors="replace")
        return done, (done.returncode, done.stdout.replace(str(path), "B"))

    _, expected = outcome(RECORDED, "sound")
    choice = random.Random(line)
    for name in CHUNKED:
        offset = MEMBERS[name].offset_data + choice.randrange(MEMBERS[name].size)
        for damage in flipped, cut:
            done, result = outcome(
                damage(tmp_path, offset), f"{damage.__name__}{offset}"
            )
            assert done.returncode in (0, 1, 2), (offset, done.stderr)
            assert result == expected or "damaged" in done.stderr, offset
