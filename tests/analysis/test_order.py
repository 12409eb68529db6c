import pytest

from tests.analysis.planted import follow, line_of, planted_call
from tests.support import flightpt, rows


def order(bundle, *arguments):
    (finding,) = rows("order", bundle, *arguments)
    return finding["order"]


def tid_of(bundle, comm):
    (thread,) = rows("threads", bundle, "--comm", comm)
    return thread["tid"]


@pytest.mark.parametrize(
    "use", ["use_session", f"crashing.c:{line_of('crashing.c', 'the use')}"]
)
def test_the_last_use_came_after_the_free_and_the_first_before(crashes, use):
    free = f"{tid_of(crashes, 'reaper')}@close_session"
    process = ["--pid", rows("threads", crashes, "--comm", "reaper")[0]["pid"]]
    assert order(crashes, free, use, *process) == "before"
    assert order(crashes, free, use, *process, "--first") == "after"


def test_a_thread_limits_where_a_function_counts(crashes):
    reaper = tid_of(crashes, "reaper")
    (finding,) = rows("order", crashes, f"{reaper}@free", "use_session")
    assert (finding["order"], finding["a"]["tid"]) == ("before", reaper)
    error = flightpt("order", crashes, f"{reaper}@use_session", "free", status=1).stderr
    assert "was not reached" in error


def test_the_text_leads_to_both_threads_side_by_side(crashes):
    text = flightpt("order", crashes, "close_session", "use_session").stdout
    assert text.startswith("close_session came before use_session, by at least")
    assert "close_session" in follow(text)


def test_one_thread_is_in_order_however_close(slow):
    call = planted_call(slow, "branch")["id"]
    a, b = (
        row["id"]
        for row in rows(
            "insns", slow, "--comm", "branch", "--no-events", "--id", call, "-n", 2
        )
    )
    assert [order(slow, a, b), order(slow, b, a), order(slow, a, a)] == [
        "before",
        "after",
        "same",
    ]
