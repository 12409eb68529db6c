"""A second reader of bundles, which follows docs/format.md and shares no code."""

import json
import struct
import tarfile
from dataclasses import dataclass
from types import SimpleNamespace

import xxhash
import zstandard

MAGIC = 0x184D2A56
STREAMS = ["state", "schedule", "code", "pt"]
HEADER = struct.Struct("<IIHBBIIIIIQQQQQQ")
HEADER_FIELDS = (
    "magic rest version kind gap flags lane raw_bytes stored_bytes skipped_bytes "
    "sequence first_tsc last_tsc next_ip frame_checksum header_checksum"
).split()
RECORD = struct.Struct("<IIQ")
# Types are those of `struct`, with z for a string and n for counted bytes.
RECORDS = {
    1: ("switch", "prev_pid:i prev_tid:i next_pid:i next_tid:i reason:I"),
    2: ("running", "pid:i tid:i"),
    3: ("wake", "waker_tid:i woken_tid:i in_interrupt:I"),
    4: ("loss", "until_tsc:Q"),
    5: ("task", "pid:i tid:i inner_pid:i inner_tid:i comm:z"),
    6: ("fork", "pid:i tid:i parent_pid:i parent_tid:i"),
    7: ("exec", "pid:i tid:i"),
    8: ("exit", "pid:i tid:i"),
    9: ("image", "image:Q type:I content:16s symbols:16s build_id:n path:z missing:z"),
    10: ("map", "pid:i start:Q size:Q offset:Q image:Q"),
    11: ("code", "pid:i start:Q name:z code:n"),
    12: ("clock", "wall_ns:Q"),
    13: ("signal", "pid:i tid:i number:i code:i address:Q"),
    14: ("trigger", "pid:i tid:i text:z"),
    15: ("code_set", "pid:i content:16s"),
}


@dataclass
class Bundle:
    manifest: dict
    streams: dict  # Lists of chunks, by (stream, lane) or ("code", ID).

    def raw(self, *key):
        return b"".join(chunk.raw for chunk in self.streams[key])

    def records(self, *key):
        return list(parse_records(self.raw(*key)))

    def perf_ns(self, tsc):
        clock = self.manifest["tsc"]
        scaled = int(tsc) * clock["time_mult"] >> clock["time_shift"]
        return (int(clock["time_zero"]) + scaled) % 2**64


def parse_manifest(text):
    manifest = json.loads(text)
    assert (manifest["format"], manifest["version"]) == ("flightpt", 1)
    blanked = text.replace(manifest["checksum"].encode(), b"0" * 16, 1)
    assert xxhash.xxh3_64_hexdigest(blanked) == manifest["checksum"]
    return manifest


def member_name(member):
    if member["stream"] == "code":
        return f"code/{member['content']}.zst"
    sequence = int(member["first_sequence"])
    return f"{member['stream']}/{member['lane']}/{sequence:010}.zst"


def parse_chunks(data):
    while data:
        chunk = SimpleNamespace(**dict(zip(HEADER_FIELDS, HEADER.unpack_from(data))))
        end = HEADER.size + chunk.stored_bytes
        chunk.header, frame = data[: HEADER.size], data[HEADER.size : end]
        assert (chunk.magic, chunk.rest, chunk.version) == (MAGIC, 72, 1)
        assert xxhash.xxh3_64_intdigest(data[:72]) == chunk.header_checksum
        assert xxhash.xxh3_64_intdigest(frame) == chunk.frame_checksum
        chunk.raw = zstandard.decompress(frame)
        assert len(chunk.raw) == chunk.raw_bytes
        yield chunk
        data = data[end:]


def summarize(chunks):
    """What a member's entry in the manifest says of its chunks."""
    checksum = 0
    for chunk in chunks:
        checksum = xxhash.xxh3_64_intdigest(chunk.header, seed=checksum)
    return {
        "stream": STREAMS[chunks[0].kind],
        "lane": chunks[0].lane,
        "first_sequence": str(chunks[0].sequence),
        "chunks": str(len(chunks)),
        "size_bytes": str(sum(HEADER.size + chunk.stored_bytes for chunk in chunks)),
        "raw_bytes": str(sum(chunk.raw_bytes for chunk in chunks)),
        "first_tsc": str(min(chunk.first_tsc for chunk in chunks)),
        "last_tsc": str(max(chunk.last_tsc for chunk in chunks)),
        "checksum": hex(checksum),
    }


def parse_field(form, data):
    if form == "z":
        value, _, rest = data.partition(b"\0")
        return value, rest
    if form == "n":
        count, data = parse_field("I", data)
        return data[:count], data[count:]
    return struct.unpack_from("<" + form, data)[0], data[struct.calcsize("<" + form) :]


def parse_records(data):
    at = 0
    while at < len(data):
        size, kind, tsc = RECORD.unpack_from(data, at)
        at += RECORD.size + size
        if kind not in RECORDS:
            continue
        body, record = data[at - size : at], {"kind": RECORDS[kind][0], "tsc": tsc}
        for field in RECORDS[kind][1].split():
            name, form = field.split(":")
            record[name], body = parse_field(form, body)
        yield SimpleNamespace(**record)


def read(path):
    with tarfile.open(path) as tar:
        bundle = Bundle(parse_manifest(tar.extractfile("manifest.json").read()), {})
        for member in bundle.manifest["members"]:
            chunks = list(parse_chunks(tar.extractfile(member_name(member)).read()))
            assert summarize(chunks).items() <= member.items()
            key = member["stream"], member.get("content", member["lane"])
            bundle.streams.setdefault(key, []).extend(chunks)
    return bundle
