"""Each tree is known from the source of stack-tricks.c and stack-throws.cc."""

import functools
import re
from collections import Counter

import pytest

from tests.stacks.raw import TRACING_OFF, raw_bundle, tip, tnt
from tests.stacks.scenes import all_calls, trees
from tests.support import flightpt, rows
from tools.project import ROOT


@functools.cache
def calls_of(bundle, name):
    """Loading the program takes more calls than the scenes do, so it is left out."""
    (main,) = rows("calls", bundle, "--comm", name, "--function=main", "--depth=0")[:1]
    return all_calls(trees(bundle, "--comm", name, f"--from={main['start_ns']}ns"))


@pytest.fixture(params=["O0", "O2", "thunks", "inline"])
def build(request):
    return request.param


@pytest.fixture
def calls(scenes, build):
    return calls_of(scenes, build)


@pytest.fixture(params=["throws-O0", "throws-O2"])
def throws(scenes, request):
    return calls_of(scenes, request.param)


def named(calls, name):
    return [call for call in calls if call.name == name]


def shape(calls, scene, names):
    (call,) = named(calls, scene)
    assert (call["end"], call["inferred"]) == ("return", False)
    return call.shape(names.split())


def repeat(text, count):
    return " ".join([text] * count)


def test_longjmp_ends_the_frames_that_it_leaves(calls):
    unwound = "jump_a:unwind(jump_b:unwind(jump_c:unwind))"
    tree = shape(calls, "scene_longjmp", "jump_a jump_b jump_c leaf")
    assert tree == repeat(unwound, 100) + " leaf"


def test_ten_thousand_longjmps_do_not_deepen_the_stack(scenes):
    found = rows("calls", scenes, "--comm=jumper", "--function=jump_c", "--depth=0")
    assert len(found) == 10000
    assert len({(row["depth"], row["caller"], row["end"]) for row in found}) == 1


def test_longjmp_finds_the_frame_that_called_setjmp_under_recursion(calls):
    unwound = "rewinding:unwind(" * 3 + "jump_c:unwind)))"
    tree = shape(calls, "scene_recursive_longjmp", "rewinding jump_c")
    assert tree == f"rewinding({repeat(unwound, 20)})"


def test_a_program_without_symbols_or_unwind_tables_keeps_its_depth(scenes):
    calls = all_calls(trees(scenes, "--comm", "bare"))
    unwound = Counter(
        (call.name, call["depth"]) for call in calls if call["end"] == "unwind"
    )
    three = [key for key, count in unwound.items() if count == 100][:3]
    assert all(re.fullmatch(r"bare\+0x[0-9a-f]+", name) for name, _ in three)
    assert [depth - three[0][1] for _, depth in three] == [0, 1, 2]


def test_exceptions_close_frames_at_the_landing_pads(throws):
    once = (
        "rethrow:unwind(throw_a:unwind(throw_b:unwind(throw_c:unwind(clean_up) "
        "clean_up) clean_up) caught) caught"
    )
    names = "rethrow throw_a throw_b throw_c clean_up caught"
    assert shape(throws, "scene_throw", names) == repeat(once, 5)


def test_exceptions_in_recursion_mark_the_uncertain_frames(throws):
    once = "recurse:unwind(" + "recurse?:unwind(" * 3 + "clean_up clean_up)"
    once += " clean_up)" * 3 + " caught"
    tree = shape(throws, "scene_recursive_throw", "recurse clean_up caught")
    assert tree == repeat(once, 5)


def test_the_stack_heals_after_an_exception_passed_frames_of_the_catcher(throws):
    (main,) = named(throws, "main")
    assert main.user_callees()[-1].name == "caught"
    assert main["end"] == "return"


def test_a_tail_call_takes_the_place_of_its_caller(calls):
    assert shape(calls, "scene_tail", "tail_b tail_c") == "tail_b:tail tail_c"
    assert [call["tail"] for call in named(calls, "tail_c")][0]


def test_a_million_mutual_tail_calls_stay_at_one_depth(scenes):
    profile = {row["function"]: row for row in rows("top", scenes, "--comm=pinger")}
    assert (profile["ping"]["calls"], profile["pong"]["calls"]) == (500001, 500000)
    assert profile["pong"]["instructions"] == 1000000
    (leaf,) = rows("calls", scenes, "--comm=pinger", "--function=leaf", "--depth=0")
    assert leaf["caller"] == "main"


def test_a_cold_part_is_the_same_function(calls):
    assert shape(calls, "scene_cold", "complain leaf") == "complain complain leaf"
    assert not [call for call in calls if call.name.endswith(".cold")]


def test_the_lazy_resolver_appears_only_the_first_time(calls):
    (scene,) = named(calls, "scene_plt")
    resolver, first, second = scene.user_callees()
    assert resolver.name.startswith(("_dl_runtime_resolve", "ld-linux"))
    assert resolver["end"] == "tail"
    assert first.name == second.name == "getpgrp"


def test_thunks_and_stubs_have_no_frames(calls, build):
    through = "through_pointer({})" if build == "O0" else "through_pointer:tail {}"
    once = " ".join(
        f"{callee} {through.format(callee)} getpgrp"
        for callee in ("leaf", "tail_b:tail tail_c")
    )
    (scene,) = named(calls, "scene_indirect")
    assert scene.shape({call.name for call in scene.walk()}) == repeat(once, 2)
    stub = re.compile(r"@plt|_thunk|^__SCT__")
    assert not [call.name for call in calls if stub.search(call.name)]


def test_nested_signals_return_or_leave_by_siglongjmp(calls):
    returns = "signalled([signal](outer_handler([signal](inner_handler) leaf)) leaf)"
    jumps = (
        "signalled:unwind([signal]:unwind(outer_handler:unwind("
        "[signal]:unwind(inner_handler:unwind))))"
    )
    names = "signalled [signal] outer_handler inner_handler leaf"
    assert shape(calls, "scene_signals", names) == repeat(f"{returns} {jumps}", 5)


def test_signals_at_any_instruction_leave_the_stack_as_it_was(calls):
    (scene,) = named(calls, "scene_storm")
    assert scene["end"] == "return"
    assert len(scene.find("alarm_handler")) >= 20
    assert {call["caller"] for call in scene.find("alarm_handler")} == {"[signal]"}
    assert {call["caller"] for call in scene.find("leaf")} == {"scene_storm"}
    assert not [
        call for call in scene.walk() if call["inferred"] and not call["kernel"]
    ]


def test_a_fault_between_a_call_and_its_target_goes_to_the_kernel(calls, mode):
    assert shape(calls, "scene_fault", "far_away") == repeat("far_away", 5)
    for call in named(calls, "far_away"):
        assert call["self_instructions"] == 2
        assert {fault.name for fault in call.callees} == {"[interrupt]"}
        assert call["duration_ns"] >= call.callees[0]["duration_ns"] > 0
        assert bool(call.find("asm_exc_page_fault")) == (mode == "kernel")


@pytest.mark.parametrize("fiber", ["red", "blue", "green", "gold"])
def test_each_fiber_resumes_its_own_stack(calls, fiber):
    leaves = named(calls, f"{fiber}_leaf")
    assert len(leaves) == (50 if fiber in ("red", "green") else 49)
    assert {call["caller"] for call in leaves} == {f"{fiber}_step"}
    assert {call["depth"] for call in leaves} in ({2}, {3})
    assert {call["caller"] for call in named(calls, f"{fiber}_step")} == {fiber}


def test_the_main_stack_comes_back_after_fibers(calls):
    assert (
        named(calls, "scene_threads")[0]["depth"]
        == named(calls, "scene_plt")[0]["depth"]
    )


def test_threads_that_swap_in_mid_call_keep_their_stacks_apart(calls):
    for side in ("left", "right"):
        (call,) = named(calls, side)
        names = [
            f"{each}_{part}" for each in ("left", "right") for part in ("step", "leaf")
        ]
        assert call.shape(names) == repeat(f"{side}_step({side}_leaf)", 50)


def test_calls_deeper_than_the_return_stack_of_the_cpu(calls):
    tree = shape(calls, "scene_deep", "descend leaf")
    assert tree == "descend(" * 199 + "descend" + ")" * 199 + " leaf"


def test_a_stack_shows_inlined_functions_with_their_lines(scenes, calls, build):
    source = (ROOT / "tests/programs/stack-tricks.c").read_text().splitlines()
    lines = [n for n, text in enumerate(source, 1) if re.search(r"inlin\w+ line", text)]
    (sleep,) = named(calls, "usleep")
    moment = f"{sleep['start_ns'] + sleep['duration_ns'] // 2}ns"
    (stack,) = rows("stack", scenes, "--at", moment, "--tid", sleep["tid"])
    ours = [
        f
        for f in stack["frames"]
        if f["function"] in ("inlined_helper", "scene_inlined")
    ]
    assert [(f["function"], f["inlined"], f["line"]) for f in ours] == [
        ("inlined_helper", True, lines[0]),
        ("scene_inlined", False, lines[1]),
    ]
    assert ours[0]["source"].endswith("stack-tricks.c")
    text = flightpt("stack", scenes, "--at", moment, "--tid", sleep["tid"]).stdout
    assert re.search(rf"inlined_helper .*stack-tricks.c:{lines[0]}  \(inlined\)", text)


def test_code_under_hundreds_of_file_names_has_its_calls_in_each(tmp_path):
    """call leaf; jne +0; jmp rax; leaf: nop; ret"""
    content = b"\xe8\x04\x00\x00\x00\x75\x00\xff\xe0\x90\xc3"
    addresses = range(0x1000, 0x12D000, 0x1000)
    code = {(f"copy{address}", address): content for address in addresses}
    packets = [tnt(1, 1) + tip(address) for address in addresses[1:]]
    bundle = raw_bundle(tmp_path, code, [*packets, tnt(1, 1), TRACING_OFF])
    leaves = [row for row in rows("calls", bundle) if row["function"].endswith("+0x9")]
    assert [(row["id"], row["instructions"], row["end"]) for row in leaves] == [
        (f"0.0.{5 * n}", 2, "return") for n in range(300)
    ]
