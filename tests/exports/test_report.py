"""The report, in Chromium."""

import os
import re
import shlex
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from tests.exports import recordings as known
from tests.exports.recordings import thread_named
from tests.support import flightpt, rows

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update
    --window-size=1300,1400"""


class Page:
    def __init__(self, browser):
        self.browser = browser

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def one(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])]"
        return self.browser.execute_script(
            f"{script}.map(e => e.textContent)", selector
        )

    def flame(self, name):
        """A narrow one has no label, and a stalled host makes most of them narrow."""
        boxes = "[...document.querySelectorAll('#flames div')]"
        script = f"return {boxes}.find(box => box.flame.name === arguments[0])"
        return self.browser.execute_script(script, name)

    def pointer(self):
        return webdriver.ActionChains(self.browser, duration=0)

    def sections(self):
        return [heading.text for heading in self.all("h2") if heading.is_displayed()]


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    service = Service(shutil.which("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    def write_and_open(bundle, *options):
        flightpt("report", bundle, *options, "-o", tmp_path / "report.html")
        browser.get((tmp_path / "report.html").as_uri())
        return Page(browser)

    yield write_and_open
    # Script errors land here, and so does each load that the page's policy refuses.
    assert browser.get_log("browser") == []
    assert (
        browser.execute_script("return performance.getEntriesByType('resource')") == []
    )


def test_the_figures_are_those_of_the_bundle(show, recorded):
    bundle = recorded("kernel")
    threads = rows("threads", bundle)
    page = show(bundle)
    figures = dict(zip(page.texts("#figures dt"), page.texts("#figures dd")))

    assert page.one("h1").text == "flightpt kernel.fpt"
    assert figures["CPUs"] == "2"
    assert figures["instructions"] == f"{sum(row['instructions'] for row in threads):,}"
    assert figures["threads"] == str(sum(row["tid"] != 0 for row in threads))
    pid = thread_named(bundle, "cook")["pid"]
    assert any(
        text.startswith(f"kitchen {pid}") for text in page.texts("#legend button")
    )


def test_the_late_order_is_listed_with_a_command_that_explains_it(show, recorded):
    bundle = recorded("lingering")
    page = show(bundle)
    page.one("#slowest-search").send_keys("cook")
    (row,) = [
        r for r in page.all("#slowest tbody tr") if r.text.startswith("cook_order")
    ]
    name, *_, calls, command = row.find_elements("tag name", "td")

    assert "› restock" in name.get_attribute("title")
    assert calls.text == str(known.ORDERS)
    assert (
        "restock" in flightpt(*shlex.split(command.text)[1:], cwd=bundle.parent).stdout
    )

    name.click()
    (late,) = rows("calls", bundle, "--function", "restock", "--depth", 0)
    start, end = map(
        float, re.findall(r"([\d.]+)s\b", page.one("#window-command").text)
    )
    assert start * 1e9 < late["start_ns"] < end * 1e9 - late["duration_ns"]


def test_a_lane_names_the_thread_under_the_pointer_and_zooms(show, recorded):
    bundle = recorded("user")
    cook = thread_named(bundle, "cook")
    calls = rows(
        "calls", bundle, "--tid", cook["tid"], "--function", "chop", "--depth", 0
    )
    chop = next(row for row in calls if row["on_cpu_ns"] >= row["duration_ns"] - 1)
    window = (
        "--from",
        f"{chop['start_ns']}ns",
        "--to",
        f"{chop['start_ns'] + chop['duration_ns']}ns",
    )
    (cpu,) = {
        row["cpu"] for row in rows("insns", bundle, *window, "--tid", cook["tid"])
    }
    page = show(bundle, *window, "--cpu", cpu)
    lanes = page.one("#lanes")

    page.pointer().move_to_element(lanes).move_by_offset(0, 10).perform()
    assert page.one("#tip").text.startswith(
        f"cook (tid {cook['tid']}, pid {cook['pid']})"
    )
    assert not page.one("#lanes-reset").is_enabled()
    page.pointer().drag_and_drop_by_offset(lanes, 200, 0).perform()
    assert "flightpt calls user.fpt --from" in page.one("#window-command").text
    page.one("#lanes-reset").click()
    assert not page.one("#window-command").is_displayed()


def test_the_flame_graph_zooms_and_searches(show, recorded):
    bundle = recorded("user")
    chosen = "--tid", thread_named(bundle, "cook")["tid"]
    total = {row["function"]: row["total_ns"] for row in rows("top", bundle, *chosen)}
    page = show(bundle, *chosen)

    page.flame("cook_order").click()
    width = page.one("#flames").rect["width"]
    assert page.flame("cook_order").rect["width"] == pytest.approx(width, abs=1)
    share = total["cut"] / total["cook_order"]
    assert page.flame("cut").rect["width"] == pytest.approx(share * width, abs=2)
    page.one("#flames-search").send_keys("chop")
    assert page.texts("#flames .match") == ["chop"]
    percent = float(page.one("#flames-status").text.split("%")[0])
    assert percent == pytest.approx(100 * total["chop"] / total["cook_order"], abs=0.6)


def test_names_stay_text(show, recorded, tmp_path):
    bundle = tmp_path / "<i>it's $(mine).fpt"
    bundle.symlink_to(recorded("unruly"))
    page = show(bundle)
    page.one("#slowest-search").send_keys("onerror")

    assert page.all("img, b, i") == []
    assert page.one(".mark strong").text == "signal: Segmentation fault"
    assert known.COMM in page.one(".mark").text
    assert shlex.split(page.one(".mark code").text) == [
        "flightpt",
        "crash",
        bundle.name,
    ]
    assert page.one("#slowest .name").text.startswith(known.MARKUP)
    assert (tmp_path / "report.html").stat().st_size < known.HUGE_NAME_BYTES


def test_the_trigger_heads_the_page(show, recorded):
    bundle = recorded("trigger")
    page = show(bundle)
    command = shlex.split(page.one(".mark code").text)

    assert re.match("trigger: .*restock", page.one(".mark strong").text)
    assert "cook" in page.one(".mark").text
    assert "cook" in flightpt(*command[1:], cwd=bundle.parent).stdout


def test_gaps_are_counted_by_cause(show, recorded):
    bundle = recorded("overflow")
    said = flightpt("threads", bundle).stderr
    cells = show(bundle).texts("#gaps td")

    assert cells[cells.index("overflow") + 1] == re.search(r"(\d+) overflow", said)[1]


def test_a_bundle_without_pt_shows_its_cpus(show, recorded):
    assert show(recorded("no-pt")).sections() == ["CPUs by process", "Gaps"]


def test_a_trace_without_time_shows_its_flame_graph(show, untimed):
    page = show(untimed)

    assert page.sections() == ["Flame graph", "Gaps"]
    assert page.one("#flames-status").text.startswith("21 instructions")
