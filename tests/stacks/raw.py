"""Bundles from packets that are written by hand."""

from tests.support import flightpt

TRACING_OFF = b"\x01"


def tnt(*bits):
    return bytes([int("".join(map(str, (1, *bits, 0))), 2)])


def tip(address):
    return b"\x4d" + address.to_bytes(4, "little")


def raw_bundle(folder, code, packets):
    """`code` has the bytes for each file's name and address. The first runs first."""
    source = ["--raw", folder / "pt", "--cpu-model", "6/85/4"]
    for (name, address), content in code.items():
        (folder / name).write_bytes(content)
        source += ["--code", f"{folder / name}:{address:#x}"]
    (_, first), *_ = code
    start = b"\x02\x82" * 8 + b"\x99\x01\x7d" + first.to_bytes(6, "little")
    (folder / "pt").write_bytes(start + b"\x02\x23" + b"".join(packets))
    flightpt("import", *source, "-o", folder / "raw.fpt")
    return folder / "raw.fpt"
