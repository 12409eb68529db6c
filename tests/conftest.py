import hashlib
import os
import pickle
from pathlib import Path

import pytest

from tests.support.cmocka import CmockaProgram


@pytest.fixture(scope="session")
def run_guest(tmp_path_factory):
    """Gives `run_guest(machine, script)`, which boots once however often it is asked.

    With FLIGHTPT_KEEP set to a folder, the results also serve later test runs.
    """
    kept = Path(os.environ.get("FLIGHTPT_KEEP") or tmp_path_factory.mktemp("guests"))

    def run_once(machine, script):
        name = hashlib.sha256(repr((machine, script)).encode()).hexdigest()[:12]
        saved = kept / f"{name}.pickle"
        if not saved.exists():
            saved.write_bytes(pickle.dumps(machine.run(script, kept / name)))
        run = pickle.loads(saved.read_bytes())
        assert run.status == 0, f"the guest's script failed:\n{run.output}{run.console}"
        return run

    return run_once


def pytest_collect_file(file_path, parent):
    if file_path.match("tests/unit/*_test.c"):
        return CmockaProgram.from_parent(parent, path=file_path)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keeps the tests that share recordings in one process: mostly a folder's."""
    for item in items:
        alone = item.path.parent.name in ("recorded", "recorder", "robustness")
        name = item.path.stem if alone else item.path.parent.name
        item.add_marker(pytest.mark.xdist_group(name))


def pytest_unconfigure(config):
    """Ends the output with totals in one fixed form."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if not reporter:
        return

    def count(*outcomes):
        return sum(len(reporter.stats.get(outcome, [])) for outcome in outcomes)

    reporter.write_line(
        f"{count('passed', 'xpassed')} passed, {count('failed', 'error')} failed, "
        f"{count('skipped', 'xfailed')} skipped"
    )
