import sys

from tests.support import run
from tools.project import ROOT


def test_the_demo_ends_with_the_thread_that_held_the_lock():
    shown = run(sys.executable, "-m", "tools.demo", cwd=ROOT).stdout
    threads, _, finding = shown.partition("# Why the slowest was slow")
    assert "Intel PT" in threads.splitlines()[0]
    assert threads.count("shop-client") >= 2
    assert "shop-janitor" in finding and "take_inventory" in finding
