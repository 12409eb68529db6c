"""Code that appears or changes during the recording decodes as it was at the time."""

import pytest

from tests.recorded import decoded
from tests.support import program
from tools.project import RECORDER
from tools.vm import Machine

PLUGIN_A, PLUGIN_B = program("libplugin-a.so"), program("libplugin-b.so")
# The offsets of the instructions that each plugin executes.
PATHS = {"plugin_a": [0, 1, 2, 3], "plugin_b": [0, 5, 7, 5, 7, 9]}
SWAPS = f"{PLUGIN_A} plugin_a {PLUGIN_B} plugin_b {PLUGIN_A} plugin_a"
BPF_RUNS = 5

COMMANDS = [
    f"swap-plugins {SWAPS}",
    "tiny-jit monotonic",
    "tiny-jit tsc",
    "for value in 1 0; do /bin/sysctl -qw kernel.sched_schedstats=$value; done",
    "load-bpf",
    "/bin/modprobe ifb",
    "/bin/ip link set ifb0 up",
    "echo 'p:probe do_sys_openat2' >/sys/kernel/tracing/kprobe_events",
    "echo 1 >/sys/kernel/tracing/events/kprobes/enable",
    "/bin/cat /proc/version /proc/version >/dev/null",
]


@pytest.fixture(scope="module", params=["6.1", "6.12"])
def bundle(request, run_guest):
    programs = map(program, ["swap-plugins", "tiny-jit", "load-bpf"])
    machine = Machine(
        [RECORDER, PLUGIN_A, PLUGIN_B, *programs],
        kernel=request.param,
        modules=["ifb"],
        coarse_mtc=True,
    )
    return run_guest(machine, decoded.record("all", COMMANDS)).files / "all.fpt"


def assert_ran_at_one_address(bundle, teller, plugins):
    told = decoded.told(bundle)
    tid, start = told[f"{teller}_tid"], told[f"{teller}_address"]
    offsets = [ip - start for ip in decoded.user_addresses(bundle, "--tid", tid)[tid]]
    expected = [offset for plugin in plugins for offset in PATHS[plugin]]
    assert [offset for offset in offsets if 0 <= offset < 16] == expected
    calls = decoded.calls_of(PATHS, bundle, "--tid", tid)
    assert [call["function"] for call in calls] == plugins


def test_libraries_at_one_address_are_told_apart_by_time(bundle):
    assert_ran_at_one_address(bundle, "loader", ["plugin_a", "plugin_b", "plugin_a"])


@pytest.mark.parametrize("clock", ["monotonic", "tsc"])
def test_jit_functions_at_one_address_are_told_apart_by_time(bundle, clock):
    assert_ran_at_one_address(bundle, clock, ["plugin_a", "plugin_b"])


def test_a_static_key_flips_during_the_recording(bundle):
    assert decoded.call_counts(bundle, "--comm", "sysctl")["text_poke_bp_batch"] >= 2


def test_a_kprobe_set_meanwhile_is_seen_to_fire(bundle):
    assert decoded.call_counts(bundle, "--comm", "cat")["kprobe_trace_func"] == 2


def test_a_module_loaded_meanwhile_decodes_with_its_names(bundle):
    assert decoded.call_counts(bundle, "--comm", "ip")["ifb_open"] == 1
    assert decoded.call_counts(bundle, "--comm", "modprobe")["ifb_setup"] > 0


def test_a_bpf_program_loaded_meanwhile_decodes_with_its_name(bundle):
    counts = decoded.call_counts(bundle, "--comm", "load-bpf")
    assert [n for name, n in counts.items() if "late_arrival" in name] == [BPF_RUNS]


def test_all_code_fits_on_both_sides_of_each_change(bundle):
    decoded.assert_all_code_fits(bundle)
    decoded.assert_verifies_on_the_fast_path(bundle)
