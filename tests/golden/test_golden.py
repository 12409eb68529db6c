"""Files of format version 1 stay readable, by flightpt and from docs/format.md."""

import json
import shutil

import pytest
import xxhash

from tests.golden import reader, writer
from tests.golden.files import BUNDLES, GOLDEN, PROGRAM, RECORDED, extract_program
from tests.support import flightpt, rows, run, single_step
from tools.project import RECORDER

each_bundle = pytest.mark.parametrize("path", BUNDLES, ids=lambda path: path.stem)


@pytest.fixture(scope="module")
def executable(tmp_path_factory):
    return extract_program(tmp_path_factory.mktemp("sysroot"))


@pytest.fixture
def ring(tmp_path):
    copy = shutil.copytree(GOLDEN / "ring", tmp_path / "ring")
    copy.chmod(0o700)
    return copy


def addresses(path):
    found = rows("insns", path, "--comm", "deterministic", "--no-events")
    return [int(row["ip"], 16) for row in found if "ip" in row]


@each_bundle
def test_a_bundle_gives_what_single_stepping_does(path, executable):
    assert addresses(path) == single_step(executable)
    assert rows("verify", path)[0]["ok"]


def test_the_ring_packs_into_the_same_instructions(ring, executable, tmp_path):
    run(RECORDER, "pack", ring, "-o", tmp_path / "packed.fpt")
    assert addresses(tmp_path / "packed.fpt") == single_step(executable)
    assert reader.read(tmp_path / "packed.fpt").streams


@pytest.mark.parametrize("name", ["per-thread.data", "per-cpu.data"])
def test_perfs_recordings_import(name, executable, tmp_path):
    out = tmp_path / "imported.fpt"
    flightpt("import", GOLDEN / name, "--sysroot", executable.parents[1], "-o", out)
    assert addresses(out) == single_step(executable)


@each_bundle
def test_the_second_reader_finds_the_program_and_no_other_code(path, executable):
    bundle, elf = reader.read(path), executable.read_bytes()
    state = bundle.records("state", 0)
    content = xxhash.xxh3_128_digest(elf)
    assert [key for key in bundle.streams if key[0] == "code"] == [
        ("code", content.hex())
    ]
    assert not [record for record in state if record.kind == "code"]
    image = [r for r in state if r.kind == "image" and r.content == content][-1]
    assert image.path == PROGRAM.encode()
    mapping = next(r for r in state if r.kind == "map" and r.image == image.image)
    last = single_step(executable)[-1] - mapping.start + mapping.offset
    assert bundle.raw("code", content.hex())[last : last + 2] == b"\x0f\x05"  # syscall


def test_the_second_reader_agrees_on_switches_and_their_times():
    bundle = reader.read(RECORDED)
    window = bundle.manifest["window"]
    origin_ns = bundle.perf_ns(window["origin_tsc"])
    expected = sorted(
        (lane, bundle.perf_ns(record.tsc) - origin_ns)
        for stream, lane in bundle.streams
        if stream == "schedule"
        for record in bundle.records(stream, lane)
        if record.kind == "switch"
        and int(window["start_tsc"]) <= record.tsc <= int(window["end_tsc"])
    )
    found = [row for row in rows("timeline", RECORDED) if row["event"] == "switch"]
    assert expected and sorted((r["cpu"], r["time_ns"]) for r in found) == expected


def test_what_a_later_release_may_add_is_ignored(executable, tmp_path):
    bundle = reader.read(RECORDED)
    bundle.manifest["novelty"] = {"a": [1]}
    bundle.streams["state", 0][0].raw += reader.RECORD.pack(3, 99, 0) + b"new"
    bundle.streams["state", 0][0].raw += reader.RECORD.pack(12, 8, 0) + b"\x7f" * 12
    bundle.streams["pt", 1][0].flags |= 1 << 16
    path = writer.write(bundle, tmp_path / "later.fpt")
    assert addresses(path) == single_step(executable)
    assert rows("verify", path)[0]["ok"]


def test_a_newer_bundle_is_refused_by_name(tmp_path):
    manifest = writer.format_manifest({"format": "flightpt", "version": 2})
    path = writer.write_tar(tmp_path / "newer.fpt", {"manifest.json": manifest})
    said = flightpt("info", path, status=1).stderr
    assert "format version 2" in said and "damaged" not in said


def test_a_newer_ring_is_refused_by_name(ring, tmp_path):
    path = ring / "epoch-1/manifest.json"
    newer = {**json.loads(path.read_text()), "version": 2}
    path.write_bytes(writer.format_manifest(newer))
    said = run(RECORDER, "pack", ring, "-o", tmp_path / "packed.fpt", status=1).stderr
    assert "format version 2" in said and not (tmp_path / "packed.fpt").exists()
