import functools

import pytest

from tests.analysis.planted import follow, frame_of, line_of, names
from tests.support import flightpt, rows

SIGNALS = {
    "smash": "SIGSEGV",
    "smash-wide": "SIGSEGV",
    "protector": "SIGABRT",
    "null": "SIGSEGV",
    "null-jump": "SIGSEGV",
    "lost-stack": "SIGSEGV",
    "wild": "SIGSEGV",
    "overflow": "SIGSEGV",
    "deep": "SIGSEGV",
    "handled": "SIGSEGV",
    "freed": "SIGSEGV",
    "killed": "SIGKILL",
    "odd_returns": "SIGSEGV",
}


@functools.cache
def findings(bundle):
    return rows("crash", bundle)


def crash(bundle, way):
    (finding,) = [finding for finding in findings(bundle) if finding["comm"] == way]
    return finding


def verdict(finding):
    return finding["cause"], finding["function"]


def line(words):
    return line_of("crashing.c", words)


def test_each_fatal_signal_is_reported_once_and_in_order(crashes):
    found = [(finding["comm"], finding["signal"]) for finding in findings(crashes)]
    assert found == list(SIGNALS.items())


@pytest.mark.parametrize("way", ["smash", "smash-wide"])
def test_a_smashed_return_names_the_function_and_its_caller(crashes, way):
    finding = crash(crashes, way)
    bad = finding["bad_return"]
    assert verdict(finding) == ("bad return", "read_header")
    assert names(bad["stack"])[-3:] == ["main", "dispatch", "read_header"]
    assert bad["expected"]["function"] == "dispatch"
    assert frame_of(bad["stack"], "dispatch")["line"] == line("where it should return")
    if way == "smash":
        assert bad["actual"]["ip"] == "0x41414141"


def test_a_stack_protector_abort_names_the_guarded_function(crashes):
    finding = crash(crashes, "protector")
    assert verdict(finding) == ("stack protector", "read_guarded")
    assert "fill" in [branch["from"]["function"] for branch in finding["branches"]]


@pytest.mark.parametrize("way, target", [("null", "0x0"), ("wild", "0x41414141")])
def test_a_call_through_a_bad_pointer_names_its_line(crashes, way, target):
    finding = crash(crashes, way)
    last = finding["branches"][-1]
    assert verdict(finding) == (f"{way} call", "call_back")
    assert finding["at"]["line"] == last["from"]["line"] == line("the null call")
    assert (last["kind"], last["to"]["ip"], finding["address"]) == (
        "call",
        target,
        target,
    )
    assert "dispatch" in names(finding["stack"])


def test_a_tail_call_through_a_null_pointer_names_the_function_that_jumped(crashes):
    finding = crash(crashes, "null-jump")
    assert verdict(finding) == ("null call", "jump_back")
    assert finding["at"]["line"] == line("the null jump")


def test_a_return_that_faults_is_a_bad_return_too(crashes):
    finding = crash(crashes, "lost-stack")
    assert verdict(finding) == ("bad return", "lose_stack")
    assert finding["bad_return"]["actual"] is None
    assert finding["bad_return"]["expected"]["function"] == "dispatch"


def test_a_stack_overflow_shows_its_cycle_once(crashes):
    finding = crash(crashes, "overflow")
    assert finding["cause"] == "stack overflow"
    # Each frame is 16 bytes, and the stack 512 KiB less what exec put on it.
    assert 31_000 < finding["stack"][0]["depth"] <= 32_768
    assert {"main", "parse_list", "parse_value"} <= set(names(finding["stack"]))
    assert len(finding["stack"]) < 12


def test_a_bad_load_deep_in_a_recursion_is_no_overflow(crashes):
    assert verdict(crash(crashes, "deep")) == ("fault", "load")
    assert crash(crashes, "deep")["at"]["line"] == line("the bad load")


def test_a_signal_that_a_handler_raises_again_leads_to_the_first_fault(crashes):
    finding = crash(crashes, "handled")
    assert finding["handled"] and verdict(finding) == ("fault", "load")
    assert finding["at"]["line"] == line("the bad load")


def test_a_use_after_free_shows_the_sibling_that_freed(crashes):
    finding = crash(crashes, "freed")
    assert verdict(finding) == ("fault", "use_session")
    assert finding["at"]["line"] == line("the use")
    (sibling,) = finding["siblings"]
    assert sibling["comm"] == "reaper" and "reap" in names(sibling["stack"])


def test_nothing_before_the_look_back_is_read(crashes):
    (finding,) = rows("crash", crashes, "--comm", "freed", "--look-back", "10ms")
    assert "main" in names(crash(crashes, "freed")["stack"])
    assert "main" not in names(finding["stack"])


def test_a_kill_has_a_stack_and_no_cause(crashes):
    finding = crash(crashes, "killed")
    assert finding["cause"] == "other" and "kill_self" in names(finding["stack"])


def test_longjmp_exceptions_and_thunks_raise_no_alarm(crashes):
    finding = crash(crashes, "odd_returns")
    assert verdict(finding) == ("fault", "load")
    assert names(finding["stack"])[-2:] == ["main", "load"]
    alarmed = [
        finding["comm"] for finding in findings(crashes) if finding["bad_return"]
    ]
    assert alarmed == ["smash", "smash-wide", "lost-stack"]


@pytest.mark.parametrize(
    "way, words, then",
    [
        ("smash", "read_header returned to 0x41414141", "fill"),
        ("protector", "Stack protector: read_guarded", "fill"),
        ("null", "null pointer, in call_back at crashing.c", "call_back"),
        ("overflow", "those 2 frames", "parse_value"),
    ],
)
def test_the_text_is_short_and_leads_on(crashes, way, words, then):
    text = flightpt("crash", crashes, "--comm", way).stdout
    assert words in text and len(text.splitlines()) < 45
    assert then in follow(text)


def test_beside_real_crashes_a_kill_gets_one_line(recordings):
    choice = ["--comm", "null", "--comm", "killed"]
    text = flightpt("crash", recordings / "crashes-user.fpt", *choice).stdout
    assert text.startswith("SIGKILL killed killed") and "kill_self" not in text


def test_no_signal_is_no_failure(slow):
    assert rows("crash", slow) == []
    assert "No fatal signal" in flightpt("crash", slow).stdout
