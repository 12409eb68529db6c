"""Code that comes and goes, and triggers, with only the unit's capabilities."""

import pytest

from tests.recorder.guests import KERNELS, boot, gap_ns
from tests.support import flightpt, program, rows
from tools.project import ROOT


@pytest.fixture(scope="module", params=KERNELS)
def guest(request, run_guest):
    files = {
        "/unit": ROOT / "recorder/flightpt-rec.service",
        "/plug/first.so": program("libplug.so"),
        "/plug/second.so": program("libplug-O0.so"),
    }
    settings = {"kernel": request.param, "files": files, "modules": ["dummy"]}
    return boot(run_guest, "changing_code.sh", ["/usr/bin/setpriv"], **settings)


def test_two_libraries_at_one_address_are_told_apart(guest):
    first_page, second_page = guest.text("reload.pages").split()
    assert first_page == second_page
    found = guest.calls("changes", "reload")
    assert (found["plug_first"], found["plug_second"]) == (3, 5)


def test_jitted_code_is_chosen_by_time(guest):
    table = rows("top", guest.bundle("changes"), "--pid", guest.pid("jit"))
    found = {row["function"]: (row["calls"], row["instructions"]) for row in table}
    assert found["jitted_first"] == (3, 3 * 3)
    assert found["jitted_second"] == (5, 5 * 10)


def test_a_bpf_program_loaded_meanwhile_decodes(guest):
    found = guest.calls("changes", "bpf")
    assert [found[name] for name in found if name.endswith("_subject")] == [61]


def test_the_recorders_own_program_decodes_though_kallsyms_hides_it(guest):
    assert guest.calls("changes", "flipped")["bpf_prog_on_switch"] >= 20


def test_a_module_loaded_meanwhile_decodes_with_its_names(guest):
    table = rows("top", guest.bundle("changes"), "--pid", guest.pid("module"))
    assert any(row["file"] == "[dummy]" and "dummy" in row["function"] for row in table)


def test_the_kernel_decodes_on_both_sides_of_its_patches(guest):
    # Only the patched scheduler calls this.
    assert guest.calls("changes", "flipped")["__update_stats_wait_end"] > 0
    assert guest.calls("changes", "jit")["__update_stats_wait_end"] == 0
    assert not gap_ns(guest.bundle("changes"))["mismatch"]


def test_all_threads_are_named_after_the_recorder(guest):
    names = guest.text("threads").split()
    assert "flightpt-cpu1" in names
    assert all(name.startswith("flightpt-") for name in names)


def trigger(guest, name):
    return rows("info", guest.bundle(name))[0]["trigger"]["text"]


def test_a_crash_is_stored_with_its_signal_and_address(guest):
    pid = guest.pid("crash")
    assert trigger(guest, "crash") == f"crash:subject: SIGSEGV in subject (tid {pid})"
    report = flightpt("crash", guest.bundle("crash")).stdout
    assert "SIGSEGV" in report and "0x1234" in report


def test_only_the_slow_call_triggers_and_its_thread_still_decodes(guest):
    assert float(trigger(guest, "slow").split()[1]) >= 500
    listing = rows("calls", guest.bundle("slow"), "--pid", guest.pid("slow"))
    steps = [row["caller"] for row in listing if row["function"] == "step"]
    works = [row for row in listing if row["function"] == "work"]
    assert steps == ["work", "serve"] * 4
    assert [row["caller"] for row in works] == ["serve"] * 4
    assert works[2]["duration_ns"] >= 500e6


def test_a_call_triggers(guest):
    assert trigger(guest, "call").endswith(f"by subject-O0 (tid {guest.pid('call')})")
    assert guest.calls("call", "call")["other_step"] == 2
