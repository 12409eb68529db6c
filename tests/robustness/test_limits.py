"""docs/limits.md: above a limit comes a quick refusal, below it a modest cost."""

import struct
from types import SimpleNamespace

import pytest

from tests.golden import reader, writer
from tests.golden.files import RECORDED
from tests.robustness.commands import PRINTERS, WRITERS, capped, invoke, program_tid
from tests.support import flightpt, rows, run
from tools.project import RECORDER

CAP = capped(256)
MIB = 1 << 20


@pytest.fixture
def bundle():
    return reader.read(RECORDED)


def refusal(path):
    return flightpt("threads", path, status=1, **CAP).stderr


def like(chunk, **changes):
    return SimpleNamespace(**{**vars(chunk), **changes})


def add_state(bundle, records):
    chunks, data = bundle.streams["state", 0], list(map(writer.format_record, records))
    for start in range(0, len(data), 10000):
        raw = b"".join(data[start : start + 10000])
        chunks.append(like(chunks[-1], sequence=chunks[-1].sequence + 1, raw=raw))


def counts(path, *more, **options):
    found = rows("threads", path, "--comm", "deterministic", *more, **options)
    return [row["instructions"] for row in found]


@pytest.mark.parametrize("line", PRINTERS + WRITERS)
def test_every_command_works_in_little_address_space(line, tmp_path):
    free = invoke(line, RECORDED, "-o", tmp_path / "free", status=None)
    invoke(line, RECORDED, "-j8", "-o", tmp_path / "out", status=free.returncode, **CAP)
    if (tmp_path / "free").is_file():
        assert (tmp_path / "out").read_bytes() == (tmp_path / "free").read_bytes()


def test_too_many_cpus(bundle, tmp_path):
    bundle.streams["pt", 8192] = [like(bundle.streams["pt", 0][0], lane=8192)]
    assert "limit of 8192 CPUs" in refusal(writer.write(bundle, tmp_path / "b"))


def test_the_most_cpus_cost_little(bundle, tmp_path):
    for lane in range(2, 8192):
        bundle.streams["pt", lane] = [like(bundle.streams["pt", 0][0], lane=lane)]
        bundle.streams["pt", lane][0].raw = b""
    path = writer.write(bundle, tmp_path / "b")
    assert counts(path, **CAP) == counts(RECORDED)
    assert rows("top", path, **CAP) == rows("top", RECORDED)


def test_too_large_a_chunk(bundle, tmp_path):
    bundle.streams["pt", 0] = [like(bundle.streams["pt", 0][0], raw=bytes(8 * MIB + 1))]
    assert "limit of 8388608 bytes" in refusal(writer.write(bundle, tmp_path / "b"))


def test_a_frame_that_holds_more_than_its_header_says(bundle, tmp_path):
    class Understated(bytes):
        def __len__(self):
            return 100

    bundle.streams["pt", 0][0].raw = Understated(300 * MIB)
    path = writer.write(bundle, tmp_path / "b")
    assert "does not decompress" in flightpt("verify", path, status=1, **CAP).stderr


def test_too_much_state(bundle, tmp_path):
    first = like(bundle.streams["state", 0][0], raw=bytes(8 * MIB))
    bundle.streams["state", 0] = [like(first, sequence=n) for n in range(65)]
    assert "limit of 536870912 bytes" in refusal(writer.write(bundle, tmp_path / "b"))


def test_memory_that_runs_out_is_a_failure_with_a_message(bundle, tmp_path):
    clocks = (reader.RECORD.pack(8, 12, 0) + bytes(8)) * (8 * MIB // 24)
    first = like(bundle.streams["state", 0][0], raw=clocks)
    bundle.streams["state", 0] = [like(first, sequence=n) for n in range(20)]
    assert "failed to allocate" in refusal(writer.write(bundle, tmp_path / "b"))


def with_manifest(path, text):
    return writer.write_tar(path, {"manifest.json": text})


def test_too_large_a_content(bundle, tmp_path):
    code = next(m for m in bundle.manifest["members"] if m["stream"] == "code")
    code["raw_bytes"] = str((4 << 30) + 1)
    path = with_manifest(tmp_path / "b", writer.format_manifest(bundle.manifest))
    assert "limit of 4294967296 bytes" in refusal(path)


def test_a_claim_of_countless_chunks_costs_nothing(bundle, tmp_path):
    for member in bundle.manifest["members"]:
        member["chunks"] = str(2**64 - 1)
    path = with_manifest(tmp_path / "b", writer.format_manifest(bundle.manifest))
    assert "0 of its" in flightpt("verify", path, status=1, **CAP).stderr


def test_too_large_or_deep_a_manifest(tmp_path):
    large = with_manifest(tmp_path / "large", b" " * (64 * MIB + 1))
    assert "limit of 67108864 bytes" in refusal(large)
    assert "1000 deep" in refusal(with_manifest(tmp_path / "deep", b"[" * MIB))


@pytest.mark.parametrize(
    "text, message",
    [(b'{"a":' * MIB, "1000"), (b" " * (16 * MIB + 1), "limit of 16 MiB")],
    ids=["deep", "large"],
)
def test_too_large_or_deep_a_description(text, message, tmp_path):
    (tmp_path / "trace.json").write_bytes(text)
    done = flightpt("import", tmp_path, "-o", tmp_path / "b", status=1, **CAP)
    assert message in done.stderr


def test_an_endless_configuration():
    done = run(RECORDER, "status", "--config", "/dev/zero", status=2, **CAP)
    assert "larger than the 1M" in done.stderr


def test_a_huge_file_that_is_no_bundle(tmp_path):
    with (tmp_path / "b").open("wb") as file:
        file.write(b"x" * MIB)
        file.truncate(1 << 40)
    assert "not a bundle" in refusal(tmp_path / "b")


def many(kind, count, fields):
    return [SimpleNamespace(kind=kind, **fields(n)) for n in range(1, count + 1)]


FAR = 1 << 20
CROWDS = {
    "a chain of forks": lambda pid: many(
        "fork",
        100000,
        lambda n: dict(
            tsc=n,
            pid=FAR + n,
            tid=FAR + n,
            parent_pid=FAR + n - 1,
            parent_tid=FAR + n - 1,
        ),
    ),
    "one tid reused": lambda pid: many(
        "fork",
        100000,
        lambda n: dict(tsc=n, pid=FAR, tid=FAR, parent_pid=1, parent_tid=1),
    ),
    "one thread renamed": lambda pid: many(
        "task",
        100000,
        lambda n: dict(
            tsc=n, pid=FAR, tid=FAR, inner_pid=0, inner_tid=0, comm=b"%d" % n
        ),
    ),
    "overlapping code": lambda pid: many(
        "code",
        100000,
        lambda n: dict(
            tsc=2**63, pid=pid, start=n, name=b"f", code=struct.pack("<Q", n)
        ),
    ),
}


@pytest.mark.parametrize("crowd", CROWDS)
def test_much_sideband_costs_no_more_than_its_size(crowd, bundle, tmp_path):
    add_state(bundle, CROWDS[crowd](program_tid()))
    path = writer.write(bundle, tmp_path / "b")
    assert rows("top", path, **capped(512)) == rows("top", RECORDED)


def test_a_code_set_cannot_be_repeated_without_end(bundle, tmp_path):
    code = SimpleNamespace(kind="code", tsc=0, pid=0, start=1, name=b"f")
    code.code = bytes(250000)
    (model,) = (chunks[0] for key, chunks in bundle.streams.items() if key[0] == "code")
    bundle.streams["code", "11" * 16] = [like(model, raw=writer.format_record(code))]
    fields = dict(pid=FAR, content=b"\x11" * 16)
    add_state(bundle, many("code_set", 100000, lambda n: dict(tsc=n, **fields)))
    path = writer.write(bundle, tmp_path / "b")
    assert "generated code is above the limit" in refusal(path)


def test_a_stack_without_end_is_cut(tmp_path):
    """Three million times: jne +0 (which takes a bit of PT), then call the jne."""
    (tmp_path / "code").write_bytes(b"\x75\x00\xe8\xf9\xff\xff\xff")
    start = b"\x02\x82" * 8 + b"\x99\x01\x7d" + (0x1000).to_bytes(6, "little")
    (tmp_path / "pt").write_bytes(start + b"\x02\x23" + b"\xfe" * 500000)
    source = ["--raw", tmp_path / "pt", "--code", f"{tmp_path}/code:0x1000"]
    flightpt("import", *source, "--cpu-model", "6/85/4", "-o", tmp_path / "b")
    found = rows("top", tmp_path / "b", **capped(1024))
    assert 6000000 - 1 <= sum(row["instructions"] for row in found) <= 6000000 + 2
