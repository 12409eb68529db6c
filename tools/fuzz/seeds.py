"""Where each fuzzer starts: the golden recordings, and what flightpt makes of them."""

import copy
import json
import struct
import subprocess
from pathlib import Path
from typing import Any

from tests.golden import reader
from tests.golden.files import BUNDLES, GOLDEN, RECORDED, extract_program
from tools.project import FLIGHTPT, ROOT

COMMAND_LINES = 16  # In targets/trace.c.
# Short PT keeps a run quick.
PT_BYTES = 500
MORE_SETTINGS = b"""
cpus = 0-3,8
resolution = 1.5us
cpu-budget = 20%
on = slow:/bin/app:handle:5ms
on = "call:/bin/app:main"
--on runqueue:10ms
"""


def _unpacked(bundle: Any) -> bytes:
    """A bundle in the layout of targets/trace.c."""
    window, pt, tsc = (bundle.manifest[key] for key in ["window", "pt", "tsc"])
    flags = [
        window["timed"],
        pt["user"],
        pt["kernel"],
        pt["filtered"],
        pt["per_thread"],
    ]
    data = struct.pack(
        "<4B4I3Q",
        sum(flag << bit for bit, flag in enumerate(flags)),
        bundle.manifest["cpu"]["model"],
        *(tsc[key] for key in ["time_shift", "nominal_ratio", "time_mult"]),
        *(tsc["ctc_numerator"], tsc["ctc_denominator"], int(pt["config"], 16)),
        *(int(window["start_tsc"]), int(window["end_tsc"]), 0),
    )
    for (stream, name), chunks in bundle.streams.items():
        for c in chunks:
            times = struct.pack("<QQ", c.first_tsc, c.last_tsc)
            data += bytes([c.kind, c.lane, c.flags, c.gap])
            data += bytes.fromhex(name) if stream == "code" else times
            data += struct.pack("<QH", c.next_ip, len(c.raw)) + c.raw
    return data


def _shortened(bundle: Any) -> Any:
    bundle = copy.deepcopy(bundle)
    for (stream, _), chunks in bundle.streams.items():
        if stream == "pt":
            del chunks[3:]
            for chunk in chunks:
                chunk.raw = chunk.raw[:PT_BYTES]
    return bundle


def _trace(_: Path) -> list[bytes]:
    whole = [reader.read(path) for path in BUNDLES]
    short = [_unpacked(_shortened(bundle)) for bundle in whole]
    seeds = [bytes([line]) + data for line in range(COMMAND_LINES) for data in short]
    return seeds + [b"\0" + _unpacked(bundle) for bundle in whole]


def _export(form: str, bundle: Path, out: Path) -> None:
    command = [FLIGHTPT, "export", bundle, "--format", form, "-o", out]
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def _perf(work: Path) -> list[bytes]:
    extract_program(work)
    return [path.read_bytes() for path in GOLDEN.glob("*.data")]


def _lldb(work: Path) -> list[bytes]:
    _export("lldb", RECORDED, work)
    by_thread = json.loads((work / "trace.json").read_text())
    by_cpu = copy.deepcopy(by_thread)
    thread = by_cpu["processes"][0]["threads"][0]
    ids = [thread["tid"]] * 4
    (work / "switches").write_bytes(struct.pack("<IHH4IQ", 15, 0, 32, *ids, 1))
    files = {"iptTrace": thread.pop("iptTrace"), "contextSwitchTrace": "switches"}
    by_cpu["cpus"] = [{"id": 0, **files}]
    program = by_cpu["processes"][0]["modules"][0]["file"]
    kernel = {**by_cpu, "processes": [], "kernel": {"file": program, "loadAddress": 1}}
    return [json.dumps(seed).encode() for seed in [by_thread, by_cpu, kernel]]


def _jitdump(work: Path) -> list[bytes]:
    code = extract_program(work).read_bytes()[0x1000:0x1040]
    data = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, 0)
    for index, name in enumerate([b"first\0", b"\0", b"third\0"]):
        body = struct.pack("<2I4Q", 1, 1, 0, 0x1000 << index, len(code), index)
        body += name + code
        data += struct.pack("<IIQ", 0, 16 + len(body), index) + body
    return [data]


def _config(_: Path) -> list[bytes]:
    shipped = (ROOT / "recorder/recorder.conf").read_bytes()
    settings = b"\n".join(line[1:] for line in shipped.split(b"\n") if b"=" in line)
    return [shipped, settings, MORE_SETTINGS]


# By name: the program, and what gives its seeds and fills the folder that it runs in.
TARGETS = {
    "trace": ("trace", _trace),
    "bundle": ("bundle", lambda _: [path.read_bytes() for path in BUNDLES]),
    "perf": ("import", _perf),
    "lldb": ("import", _lldb),
    "jitdump": ("jitdump", _jitdump),
    "config": ("config", _config),
}
