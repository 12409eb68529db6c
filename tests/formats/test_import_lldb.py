"""Imports of LLDB's bundles: traces from real hardware, and descriptions made here."""

import json
import re

import pytest

from tests.formats.listings import contains, first_difference, ours, stretches
from tests.support import corpus, flightpt, program, rows, run

PSB = b"\x02\x82" * 8
TSC = 0x8FB5211BFD44D6
TIME_ZERO = 2**64 - 1234567


def imported(description, folder):
    flightpt("import", description, "-o", folder / "trace.fpt")
    return folder / "trace.fpt"


def refusal(description, folder):
    done = flightpt("import", description, "-o", folder / "trace.fpt", status=1)
    assert not (folder / "trace.fpt").exists()
    return done.stderr


@pytest.mark.parametrize(
    "name", ["trace", "trace_with_string_numbers", "trace_missing_threads"]
)
def test_per_cpu_hardware_trace_holds_what_lldb_finds(name, tmp_path):
    bundle = imported(corpus(f"lldb/intelpt-multi-core-trace/{name}.json"), tmp_path)
    assert ours(bundle).keys() == {3497496, 3497497}
    for tid, cpu, count in [(3497496, 51, 19_521), (3497497, 45, 61_825)]:
        listing = run("zstd", "-dc", corpus(f"lldb/expected-{tid}.txt.zst")).stdout
        expected = [int(line, 16) for line in listing.split()]
        assert len(expected) == count
        assert any(contains(s, expected) for s in stretches(bundle, "--tid", tid))
        assert ours(bundle, "--cpu", cpu).keys() == {tid}
    assert rows("info", bundle)[0]["tsc"]["time_zero"] == "18433473881008870804"


def test_per_thread_hardware_trace_without_time(tmp_path):
    bundle = imported(corpus("lldb/intelpt-trace/trace.json"), tmp_path)
    listing = ours(bundle)[3842849]
    assert (len(listing), listing[0], listing[-1]) == (21, 0x400511, 0x40052D)
    both = ours(imported(corpus("lldb/intelpt-trace/trace_2threads.json"), tmp_path))
    assert both == {3842849: listing, 3842850: listing}


def test_hardware_trace_goes_on_after_missing_code(tmp_path):
    description = corpus("lldb/intelpt-trace-multi-file/multi-file-no-ld.json")
    items = rows("insns", imported(description, tmp_path), "--no-events")
    assert sum("event" not in item for item in items) >= 45
    gap = next(item for item in items if "cause" in item)
    assert (gap["cause"], gap["address"]) == ("missing code", "0x7ffff7df1950")


def test_a_kernel_is_mapped_where_the_description_says(tmp_path):
    folder = corpus("lldb/intelpt-kernel-trace")
    assert ours(imported(folder / "trace.json", tmp_path)) == {}
    moved = ours(imported(folder / "trace_with_loadAddress.json", tmp_path))
    user = ours(imported(corpus("lldb/intelpt-multi-core-trace"), tmp_path))
    assert moved.keys() == user.keys()
    assert not any(first_difference(moved[tid], user[tid]) for tid in user)


@pytest.mark.parametrize(
    "name, field",
    [
        ("intelpt-trace/trace_bad.json", "processes[0]"),
        ("intelpt-trace/trace_bad3.json", "processes[1].pid"),
        ("intelpt-trace/trace_bad4.json", "cpuInfo.family"),
        ("intelpt-trace/trace_bad5.json", "processes[1].pid"),
        ("intelpt-trace/trace_wrong_cpu.json", "cpuInfo.family"),
        ("intelpt-kernel-trace/trace_kernel_wo_cpus.json", "cpus"),
    ],
)
def test_lldbs_malformed_descriptions_are_refused(name, field, tmp_path):
    assert f": {field}: " in refusal(corpus(f"lldb/{name}"), tmp_path)


def test_code_at_the_wrong_address_is_a_gap(tmp_path):
    bundle = imported(corpus("lldb/intelpt-trace/trace_bad_image.json"), tmp_path)
    assert ours(bundle) == {}
    assert "missing code" in flightpt("threads", bundle).stderr


@pytest.fixture
def saved(tmp_path):
    """A description of our own: a program that runs its first instruction."""
    binary = program("deterministic")
    listing = run("objdump", "-d", "--disassemble=_start", binary).stdout
    first, second = [int(a, 16) for a in re.findall(r"(?m)^ +(\w+):", listing)[:2]]
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", binary).stdout)[1]
    trace = PSB + b"\x19" + TSC.to_bytes(7, "little") + b"\x02\x23\x99\x01"
    trace += b"\x71" + first.to_bytes(6, "little")  # TIP.PGE
    trace += b"\x7d" + second.to_bytes(6, "little") + b"\x01"  # FUP, TIP.PGD
    (tmp_path / "my trace.pt").write_bytes(trace)
    module = {"systemPath": "/bin/app", "file": str(binary), "loadAddress": 0x400000}
    description = {
        "type": "intel-pt",
        "cpuInfo": {"vendor": "GenuineIntel", "family": 6, "model": 85, "stepping": 4},
        "tscPerfZeroConversion": {"timeMult": 3, "timeShift": 2, "timeZero": TIME_ZERO},
        "processes": [
            {
                "pid": 7,
                "threads": [{"tid": 8, "iptTrace": "my trace.pt"}],
                "modules": [{**module, "uuid": build_id}],
            }
        ],
    }
    return json.dumps(description, indent=1), {8: [first]}


def write(text, folder):
    (folder / "trace.json").write_bytes(text.encode())
    return folder / "trace.json"


SPELLINGS = {
    "clean": lambda text: text,
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "decimal strings": lambda text: re.sub(r": (\d+)", r': "\1"', text),
    "hex strings": lambda t: re.sub(r": (\d+)", lambda m: f': "{int(m[1]):#X}"', t),
    "bare hex": lambda t: re.sub(r": (\d+)", lambda m: f": {int(m[1]):#x}", t),
    "lower-case keys": lambda t: re.sub(r'"\w+":', lambda m: m[0].lower(), t),
    "nulls": lambda text: text.replace('"pid"', '"triple": null, "pid"'),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_gives_the_same_exact_result(saved, spelling, tmp_path):
    text, expected = saved
    bundle = imported(write(SPELLINGS[spelling](text), tmp_path), tmp_path)
    assert ours(bundle) == expected
    (info,) = rows("info", bundle)
    assert info["tsc"]["time_zero"] == str(TIME_ZERO)
    assert info["triple"].startswith("x86_64")


@pytest.mark.parametrize(
    "old, new, words",
    [
        ("4194304", "4194304.5", "processes[0].modules[0].loadAddress: "),
        ("4194304", '"00400000"', "leading zeros"),
        ("4194304", str(2**64), "processes[0].modules[0].loadAddress: "),
        ('"uuid": "', '"uuid": "00', "modules[0].uuid: "),
        ('"pid"', '"triple": "aarch64-linux", "pid"', '"aarch64-linux" is not x86'),
        ('"pid": 7', '"pid": 7, "pid": 9', "processes[0].pid: it is given twice"),
        ("my trace.pt", "gone.pt", "threads[0].iptTrace: cannot open"),
        ("my trace.pt", ".", "not a regular file"),
        ("iptTrace", "iptTarce", 'no thread or CPU has an "iptTrace"'),
        ('"timeMult": 3', '"timeMult": 0', "tscPerfZeroConversion.timeMult: "),
        ('"family": 6,', '"family": 6', "line 6: not valid JSON"),
        ('"pid": 7', '"x": ' + "[" * 5000, "nesting deeper than"),
    ],
    ids=lambda text: text[:20],
)
def test_a_refusal_names_its_cause(saved, old, new, words, tmp_path):
    assert words in refusal(write(saved[0].replace(old, new), tmp_path), tmp_path)


def test_other_commands_say_how_to_import(saved, tmp_path):
    done = flightpt("info", write(saved[0], tmp_path), status=1)
    assert f"flightpt import '{tmp_path}/trace.json'" in done.stderr
