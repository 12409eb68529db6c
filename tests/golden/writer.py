"""Writes what reader.py reads, for tests that need a bundle no recorder would make."""

import io
import json
import struct
import tarfile

import xxhash
import zstandard

from tests.golden import reader

KINDS = {name: (kind, fields) for kind, (name, fields) in reader.RECORDS.items()}


def format_field(form, value):
    if form == "z":
        return value + b"\0"
    if form == "n":
        return struct.pack("<I", len(value)) + value
    return struct.pack("<" + form, value)


def format_record(record):
    kind, fields = KINDS[record.kind]
    pairs = (field.split(":") for field in fields.split())
    body = b"".join(format_field(form, getattr(record, name)) for name, form in pairs)
    return reader.RECORD.pack(len(body), kind, record.tsc) + body


def format_chunk(chunk):
    """Also brings the chunk's header up to date with its `raw`."""
    frame = zstandard.compress(chunk.raw, 1)
    chunk.raw_bytes, chunk.stored_bytes = len(chunk.raw), len(frame)
    chunk.frame_checksum = xxhash.xxh3_64_intdigest(frame)
    head = reader.HEADER.pack(*(getattr(chunk, f) for f in reader.HEADER_FIELDS))[:72]
    chunk.header = head + struct.pack("<Q", xxhash.xxh3_64_intdigest(head))
    return chunk.header + frame


def format_manifest(manifest):
    blank = "0" * 16
    text = json.dumps({**manifest, "checksum": blank}).encode()
    return text.replace(blank.encode(), xxhash.xxh3_64_hexdigest(text).encode(), 1)


def write_tar(path, files):
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as tar:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    return path


def write(bundle, path):
    members, files = [], {}
    for (stream, name), chunks in bundle.streams.items():
        data = b"".join(map(format_chunk, chunks))
        content = {"content": name} if stream == "code" else {}
        members.append({**reader.summarize(chunks), **content})
        files[reader.member_name(members[-1])] = data
    manifest = format_manifest({**bundle.manifest, "members": members})
    return write_tar(path, {"manifest.json": manifest, **files})
