"""The exports for LLDB and perf, decoded again by those tools."""

import json

import pytest

from tests.formats.listings import (
    addresses,
    differences,
    first_difference,
    lldbs,
    ours,
    perfs,
    tids_named,
    user_part,
)
from tests.formats.recordings import DETERMINISTIC
from tests.support import corpus, flightpt, rows, run, single_step

ID_STEP = 10_000_000


def export(bundle, kind, folder, *selection):
    path = folder / kind
    return path, flightpt("export", bundle, "--format", kind, "-o", path, *selection)


def joined_parts(folder, items):
    """Puts a thread that was split together again. Its files are numbered in order."""
    processes = json.loads((folder / "trace.json").read_text())["processes"]
    parts = [thread for process in processes for thread in process["threads"]]
    threads = {}
    for part in sorted(parts, key=lambda p: (len(p["iptTrace"]), p["iptTrace"])):
        listing = addresses(items[part["tid"]])
        threads.setdefault(part["tid"] % ID_STEP, []).extend(listing)
    return threads


def test_lldb_shows_each_threads_user_instructions(imported, tmp_path):
    name = "per-task-kernel"
    tids = ["--tid", ",".join(map(str, tids_named(imported(name), "deterministic")))]
    folder, done = export(imported(name), "lldb", tmp_path, *tids)
    items = lldbs(folder / "trace.json", tmp_path)
    expected = {tid: user_part(ips) for tid, ips in ours(imported(name), *tids).items()}
    assert not differences(joined_parts(folder, items), expected)
    assert not any("error" in item for thread in items.values() for item in thread)
    assert "in the kernel" in done.stderr


def test_a_process_is_split_where_its_map_changes(imported, tmp_path):
    """The shell and the program that it becomes lie at the same address."""
    tids = tids_named(imported("user"), "deterministic")
    folder, done = export(imported("user"), "lldb", tmp_path, "--tid", tids[0])
    items = lldbs(folder / "trace.json", tmp_path)
    assert items.keys() == {tids[0], tids[0] + ID_STEP} and "split" in done.stderr
    assert not first_difference(addresses(items[tids[0]]), single_step(DETERMINISTIC))


def test_lldb_shows_a_gap_as_an_error(imported, tmp_path):
    tid = tids_named(imported("overflow"), "sha1sum")[0]
    folder, _ = export(imported("overflow"), "lldb", tmp_path, "--tid", tid)
    items = lldbs(folder / "trace.json", tmp_path)
    assert any("error" in item for item in items[tid])
    expected = ours(imported("overflow"), "--tid", tid)
    assert not differences(joined_parts(folder, items), expected)


def test_lldb_shows_all_that_we_find_in_its_own_hardware_trace(tmp_path):
    bundle = tmp_path / "trace.fpt"
    flightpt("import", corpus("lldb/intelpt-multi-core-trace"), "-o", bundle)
    folder, _ = export(bundle, "lldb", tmp_path)
    items = lldbs(folder / "trace.json", tmp_path)
    assert not differences(joined_parts(folder, items), ours(bundle))


@pytest.mark.parametrize("name", ["user", "cyc", "overflow"])
def test_perf_script_finds_the_same_instructions(imported, name, tmp_path):
    folder, _ = export(imported(name), "perf", tmp_path)
    assert not differences(perfs(folder), ours(imported(name)))


def test_perf_script_finds_the_kernels_too(imported, tmp_path):
    selection = ["--tid", tids_named(imported("kernel"), "deterministic")[0]]
    folder, _ = export(imported("kernel"), "perf", tmp_path, *selection)
    assert not differences(perfs(folder), ours(imported("kernel"), *selection))
    fields = ["--itrace=c", "-F", "comm,cpu,ip,sym"]
    calls = run("perf", "script", "-i", folder, *fields).stdout
    for word in ["deterministic", "[000]", "[001]", "descend", "do_syscall_64"]:
        assert word in calls


def test_code_without_a_file_is_exported_too(bare, bare_code, tmp_path):
    bundle = tmp_path / "raw.fpt"
    options = ["--cpu-model", "6/85/4", "--code", bare_code]
    flightpt("import", "--raw", bare("untimed"), *options, "-o", bundle)
    expected = {1: single_step(DETERMINISTIC)}
    assert not differences(perfs(export(bundle, "perf", tmp_path)[0]), expected)
    folder, _ = export(bundle, "lldb", tmp_path)
    items = lldbs(folder / "trace.json", tmp_path)
    assert not differences(joined_parts(folder, items), expected)


@pytest.mark.parametrize("kind", ["lldb", "perf"])
def test_a_window_is_exported_to_the_instruction(imported, kind, tmp_path):
    bundle = imported("per-thread")
    times = [row["time_ns"] for row in rows("insns", bundle, "--no-events")]
    window = ["--from", f"{times[5003]}ns", "--to", f"{times[20_011]}ns"]
    folder, _ = export(bundle, kind, tmp_path, *window)
    flightpt("import", folder, "--sysroot", "/", "-o", tmp_path / "again.fpt")
    expected = ours(bundle, *window)
    assert 14_000 < sum(map(len, expected.values())) < 16_000
    assert not differences(ours(tmp_path / "again.fpt"), expected)


@pytest.mark.parametrize("kind", ["lldb", "perf"])
def test_a_folder_in_use_is_left_alone(imported, kind, tmp_path):
    (tmp_path / "data").write_text("mine")
    command = ["export", imported("untimed"), "--format", kind, "-o", tmp_path]
    assert "not an empty folder" in flightpt(*command, status=1).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
