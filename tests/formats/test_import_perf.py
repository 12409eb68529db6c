"""Imports of what stock perf records, held against perf script and single-stepping."""

import re
import shutil
import struct
import subprocess
from collections import Counter

import pytest

from tests.formats.listings import (
    as_text,
    contains,
    differences,
    first_difference,
    kernel_symbols,
    ours,
    perf_ns,
    perf_origin_ns,
    perfs,
    perfs_blind_spots,
    stretches,
    tids_named,
)
from tests.formats.recordings import DETERMINISTIC
from tests.support import corpus, flightpt, rows, run, single_step
from tools.project import FLIGHTPT

AUX = 11
TEXT_POKE = 20
TRACING_DATA = 66
AUXTRACE = 71
PIPE_HEADER_BYTES = 16
PSB_TIME = rb"(?s)(?:\x02\x82){8}.{0,32}?\x19(.{7})"
# More than perf's estimate of an instruction's time differs from ours.
ESTIMATE_NS = 200_000


def perf_script(perf_files, name, **limit):
    return perfs(perf_files / name, "--buildid-dir", perf_files / "cache", **limit)


def seen_by_perf(perf_files, name, bundle):
    """A test of our rows: perf has nothing to compare where it reports an error."""
    spots = perfs_blind_spots(perf_files / name, "--buildid-dir", perf_files / "cache")
    origin_ns = perf_origin_ns(bundle)
    return lambda row: not any(
        row["cpu"] == cpu
        and start - ESTIMATE_NS <= origin_ns + row["time_ns"] <= end + ESTIMATE_NS
        for cpu, start, end in spots
    )


def own_code(listing):
    """What follows the exec of the deterministic program, without the kernel's."""
    steps = single_step(DETERMINISTIC)
    return [ip for ip in listing[listing.index(steps[0]) :] if ip < 1 << 47]


def assert_exact(bundle, copies):
    tids = tids_named(bundle, "deterministic")
    assert len(tids) == copies
    listings = ours(bundle, "--tid", ",".join(map(str, tids)))
    for tid in tids:
        assert not first_difference(own_code(listings[tid]), single_step(DETERMINISTIC))


def assert_stretches_ran_in_order(bundle):
    steps, found = as_text(single_step(DETERMINISTIC)), 0
    for tid in tids_named(bundle, "deterministic"):
        at = 0
        for stretch in stretches(bundle, "--tid", tid, "--comm", "deterministic"):
            at = steps.index(as_text(stretch), at) + len(as_text(stretch))
            found += len(stretch)
    assert found > 1000


def causes(bundle):
    gaps = rows("insns", bundle, "--only-events")
    return Counter(row["cause"] for row in gaps if "cause" in row)


def records(data):
    """The offset, type and size of each record in a perf.data."""
    offset, size = struct.unpack_from("<QQ", data, 40)
    if struct.unpack_from("<Q", data, 8)[0] == PIPE_HEADER_BYTES:
        offset, size = PIPE_HEADER_BYTES, len(data) - PIPE_HEADER_BYTES
    end, padded = offset + size, data + bytes(8)
    while offset < end:
        kind, _, size, word = struct.unpack_from("<IHHQ", padded, offset)
        size += word if kind == AUXTRACE else 0
        size += word & 0xFFFFFFFF if kind == TRACING_DATA else 0
        yield offset, kind, size
        offset += size


@pytest.mark.parametrize(
    "name",
    "user cyc noretcomp overflow per-task per-thread untimed".split(),
)
def test_each_thread_has_the_instructions_that_perf_finds(imported, perf_files, name):
    expected = perf_script(perf_files, name)
    assert sum(map(len, expected.values())) > 10_000
    assert not differences(ours(imported(name)), expected)


def test_user_and_kernel_agree_with_perf(imported, perf_files):
    # perf changes the thread after __switch_to_asm, and we before it.
    switch = kernel_symbols(perf_files / "kernel")["__switch_to_asm"]

    def comparable(threads):
        # The idle threads of all CPUs share tid 0, so their order is of no account.
        threads[0].sort()
        return {t: [ip for ip in threads[t] if ip not in switch] for t in threads}

    actual = comparable(ours(imported("kernel")))
    assert not differences(actual, comparable(perf_script(perf_files, "kernel")))
    assert set(causes(imported("kernel"))) <= {"not traced"}


@pytest.mark.parametrize(
    "name, copies",
    [
        ("user", 2),
        ("kernel", 2),
        ("cyc", 2),
        ("noretcomp", 2),
        ("per-task", 2),
        ("per-task-kernel", 2),
        ("per-thread", 1),
        ("untimed", 1),
        ("unprivileged", 2),
    ],
)
def test_a_program_decodes_as_it_single_steps(imported, name, copies):
    assert_exact(imported(name), copies)


def test_a_thread_that_calls_exec_keeps_its_instructions(imported):
    """perf gives the new program's first time slice to the id that the thread had."""
    assert_exact(imported("build-ids"), 1)
    (pid,) = tids_named(imported("build-ids"), "deterministic")
    threads = rows("threads", imported("build-ids"), "--pid", pid)
    assert {row["comm"] for row in threads} == {"exec-from-threa", "deterministic"}


def test_the_kernel_decodes_on_both_sides_of_a_patch(imported, perf_files):
    data = (perf_files / "per-task-kernel/data").read_bytes()
    assert sum(kind == TEXT_POKE for _, kind, _ in records(data)) > 10
    threads = rows("threads", imported("per-task-kernel"))
    assert [row["gaps"] for row in threads if row["instructions"]] == [0, 0, 0]


def test_snapshots_that_join_up_lose_nothing(imported, perf_files):
    """perf starts each one anew at a PSB, and loses what comes before that."""
    assert_exact(imported("snapshot"), 3)
    actual, theirs = ours(imported("snapshot")), perf_script(perf_files, "snapshot")
    assert sum(map(len, actual.values())) >= sum(map(len, theirs.values()))


def test_overlapping_snapshots_repeat_nothing(imported, perf_files):
    bundle = imported("snapshot-wrapped")
    data = (perf_files / "snapshot-wrapped").read_bytes()
    psb_times = re.findall(PSB_TIME, data)
    assert len(set(psb_times)) < len(psb_times), "the snapshots should overlap"
    assert causes(bundle)["overwritten"] and not causes(bundle)["mismatch"]
    assert_stretches_ran_in_order(bundle)


def test_a_full_buffer_costs_no_more_than_the_way_to_a_psb(imported, perf_files):
    """perf decodes on as if its last address and its return stack were still good."""
    bundle = imported("full-buffer")
    assert_stretches_ran_in_order(bundle)
    actual, theirs = ours(bundle), perf_script(perf_files, "full-buffer", most=10**6)
    if theirs is None:
        pytest.skip("perf loops on this recording; single-stepping has decided")
    assert sum(map(len, actual.values())) > 0.5 * sum(map(len, theirs.values()))
    seen = seen_by_perf(perf_files, "full-buffer", bundle)
    compared = 0
    for tid in actual:
        for stretch in stretches(bundle, "--tid", tid, keep=seen):
            assert contains(theirs[tid], stretch)
            compared += len(stretch)
    assert compared > 1000


def overrun(data, count, bundle):
    """A piped recording, as if a buffer of 32 KiB had lost `count` bytes to a lap."""
    parts = [(kind, data[at : at + size]) for at, kind, size in records(data)]
    whole = max((part for kind, part in parts if kind == AUXTRACE), key=len)
    cpu, trace = whole[40:44], whole[48:]
    stop = next(part for kind, part in parts if (kind, part[-16:-12]) == (AUX, cpu))
    read = trace[:0x4000] + trace[0xC000:][:count] + trace[0x4000 + count :]
    out = data[:PIPE_HEADER_BYTES] + b"".join(
        part
        for kind, part in parts
        if (kind, part[40:44]) != (AUXTRACE, cpu)
        and (kind, part[-16:-12]) != (AUX, cpu)
    )
    for begin, end, truncated in (
        (0, 0x4000, 0),
        (0x4000, 0xA000, 0),
        (0xA000, 0x12000, 1),
    ):
        ticks = int.from_bytes(re.search(PSB_TIME, trace[end:])[1], "little")
        out += struct.pack("<IHHQQQ", AUX, 0, len(stop), begin, end - begin, truncated)
        out += stop[32:40] + struct.pack("<Q", perf_ns(bundle, ticks)) + stop[48:]
        out += whole[:8] + struct.pack("<QQ", end - begin, begin) + whole[24:48]
        out += read[begin:end]
    return out


def test_trace_that_was_overwritten_before_perf_read_it_is_lost(
    imported, perf_files, tmp_path
):
    def bundle_of(count):
        recording, bundle = tmp_path / str(count), tmp_path / f"{count}.fpt"
        data = (perf_files / "pipe").read_bytes()
        recording.write_bytes(overrun(data, count, imported("pipe")))
        flightpt("import", recording, "--sysroot", "/", "-o", bundle)
        return bundle

    whole, overwritten = bundle_of(0), bundle_of(0x4000)
    sizes = [rows("info", each)[0]["raw_bytes"] for each in (whole, overwritten)]
    assert sizes[0] - sizes[1] >= 0x4000
    assert causes(overwritten)["mismatch"] <= causes(whole)["mismatch"]
    ran = ours(whole)
    for tid in ours(overwritten):
        for stretch in stretches(overwritten, "--tid", tid):
            assert contains(ran[tid], stretch)


def test_loss_in_the_cpu_is_told_from_a_full_buffer(imported):
    assert causes(imported("overflow")).keys() - {"not traced"} == {"overflow"}
    assert causes(imported("full-buffer")).keys() - {"not traced"} == {"lost"}


@pytest.mark.parametrize("name", ["compressed", "pipe"])
def test_without_build_ids_only_a_sysroot_is_trusted(imported, name):
    assert_exact(imported(name, "--sysroot", "/"), 2)
    assert ours(imported(name)) == {}


@pytest.mark.parametrize("name", ["user", "pipe"])
def test_standard_input_gives_the_same_bundle(imported, perf_files, tmp_path, name):
    options = ["--sysroot", "/"]
    flightpt(
        *["import", "-", "--buildid-dir", perf_files / "cache", *options],
        *["-o", tmp_path / "piped.fpt"],
        input=(perf_files / name).read_bytes(),
        text=False,
    )
    expected = imported(name, *options).read_bytes()
    assert (tmp_path / "piped.fpt").read_bytes() == expected


def test_a_file_under_the_sysroot_must_have_the_build_id(perf_files, tmp_path):
    copy = tmp_path / "root" / DETERMINISTIC.relative_to("/")
    copy.parent.mkdir(parents=True)
    bundle = tmp_path / "trace.fpt"
    command = ["import", perf_files / "per-thread", "-o", bundle]
    command += ["--sysroot", tmp_path / "root", "--buildid-dir", tmp_path]

    shutil.copy(DETERMINISTIC, copy)
    flightpt(*command)
    assert_exact(bundle, 1)

    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", copy).stdout)[1]
    copy.write_bytes(copy.read_bytes().replace(bytes.fromhex(build_id), bytes(20)))
    assert "not found" in flightpt(*command).stderr
    assert ours(bundle) == {}
    gap = next(row for row in rows("insns", bundle) if "cause" in row)
    assert (gap["file"], gap["build_id"]) == (str(DETERMINISTIC), build_id)


def test_a_recording_that_is_cut_short_gives_what_it_has(perf_files, tmp_path):
    data = (perf_files / "per-thread").read_bytes()
    offset, _, size = next(r for r in records(data) if r[1] == AUXTRACE)
    (tmp_path / "short").write_bytes(data[: offset + size // 2 + 3])
    bundle = tmp_path / "short.fpt"
    done = flightpt("import", tmp_path / "short", "--sysroot", "/", "-o", bundle)
    assert "cut short" in done.stderr
    (listing,) = ours(bundle).values()
    assert len(listing) > 100
    assert not first_difference(listing, single_step(DETERMINISTIC)[: len(listing)])


def test_memory_does_not_grow_with_the_recording(perf_files, tmp_path):
    data = (perf_files / "pipe").read_bytes()
    start = re.search(rb"\x47\0\0\0\0\0\x30\0", data).start()
    piece = data[start : start + 48 + struct.unpack_from("<Q", data, start + 8)[0]]
    command = [FLIGHTPT, "import", "-", "-o", tmp_path / "large.fpt"]

    def peak_kib(trace_bytes):
        timed = ["/usr/bin/time", "-f", "%M", "-o", tmp_path / "peak", *command]
        with subprocess.Popen(timed, stdin=subprocess.PIPE) as process:
            process.stdin.write(data[:start])
            for _ in range(trace_bytes // len(piece)):
                process.stdin.write(piece)
        assert process.returncode == 0
        return int((tmp_path / "peak").read_text())

    assert peak_kib(256 << 20) < peak_kib(32 << 20) + (32 << 10)


@pytest.mark.parametrize(
    "name, words",
    [("no-pt", "not recorded with Intel PT"), ("no-clock", "without timestamps")],
)
def test_what_cannot_be_decoded_is_refused(perf_files, tmp_path, name, words):
    done = flightpt("import", perf_files / name, "-o", tmp_path / "x.fpt", status=1)
    assert words in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["user", "pipe", "kernel"])
def test_other_commands_say_how_to_import(perf_files, name):
    done = flightpt("threads", perf_files / name, status=1)
    assert "flightpt import" in done.stderr and "perf.data" in done.stderr


@pytest.fixture(scope="module")
def skylake(tmp_path_factory):
    data = corpus("perf/perf.data.intel_pt-4.14")
    bundle = tmp_path_factory.mktemp("skylake") / "trace.fpt"
    flightpt("import", data, "-o", bundle)
    return data, bundle


def test_skylake_code_is_missing_by_name_and_build_id(skylake):
    data, bundle = skylake
    listed = run("perf", "buildid-list", "-f", "-i", data).stdout.splitlines()
    build_ids = {line.split()[1]: line.split()[0] for line in listed}
    gaps = [r for r in rows("insns", bundle) if r.get("cause") == "missing code"]
    found = {gap["file"]: gap["build_id"] for gap in gaps}
    assert found.items() <= build_ids.items()
    assert {"[kernel.kallsyms]", "/usr/bin/coreutils", "/lib64/ld-2.23.so"} <= {*found}
    assert ours(bundle) == {}


def test_skylake_threads_and_times_agree_with_perf(skylake):
    """Without code, perf reports an error, with its thread and time, at each PSB."""
    data, bundle = skylake
    script = run("perf", "script", "-f", "-i", data, "--itrace=e", "--ns").stdout
    errors = re.findall(r"time (\d+)\.(\d{9}) cpu (\d+) pid \d+ tid (\d+)", script)
    theirs = {(int(s + ns), int(cpu), int(tid)) for s, ns, cpu, tid in errors}
    assert len(theirs) > 100

    (info,) = rows("info", bundle)
    clock = info["tsc"]
    ticks = int(info["window"]["origin_tsc"])
    origin_ns = int(clock["time_zero"]) + (
        ticks * clock["time_mult"] >> clock["time_shift"]
    )
    gaps = rows("insns", bundle, "--bounds")
    packet_times = {
        ((origin_ns + gap[bound] + rounding) % 2**64, gap["cpu"], gap["tid"])
        for gap in gaps
        for bound in ["earliest_ns", "latest_ns"]
        for rounding in [-1, 0, 1]
        if gap.get("cause") == "missing code"
    }
    assert {place[1:] for place in packet_times} == {place[1:] for place in theirs}
    assert not theirs - packet_times
