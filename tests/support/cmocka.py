"""Lets pytest run the cmocka programs, and count each of their cases as a test."""

import os
import re

import pytest

from tests.support.commands import run
from tools.project import BUILD, ROOT

# A line of TAP, and the comments that follow it.
RESULT = re.compile(
    r"^(ok|not ok) \d+ (-|# SKIP) (.*)\n((?:(?!ok |not ok ).*\n)*)", re.M
)


class CmockaProgram(pytest.File):
    """A program names its cases only by running them, so it runs at collection."""

    def collect(self):
        binary = BUILD / self.path.relative_to(ROOT).with_suffix("")
        environment = {**os.environ, "CMOCKA_MESSAGE_OUTPUT": "TAP"}
        done = run(binary, status=None, env=environment, cwd=ROOT, errors="replace")
        failed = False
        for verdict, mark, name, details in RESULT.findall(done.stdout):
            skipped = mark != "-"
            failure = None if skipped or verdict == "ok" else details + done.stderr
            failed |= failure is not None
            yield CmockaCase.from_parent(
                self, name=name, skipped=skipped, failure=failure
            )
        if not failed and (done.returncode != 0 or not RESULT.search(done.stdout)):
            failure = f"exit status {done.returncode}\n{done.stdout}{done.stderr}"
            yield CmockaCase.from_parent(self, name="ends_cleanly", failure=failure)


class CmockaCase(pytest.Item):
    def __init__(self, *, failure, skipped=False, **arguments):
        super().__init__(**arguments)
        self.failure = failure
        self.skipped = skipped

    def runtest(self):
        if self.skipped:
            pytest.skip("the case skipped itself")
        if self.failure is not None:
            pytest.fail(self.failure, pytrace=False)

    def reportinfo(self):
        return self.path, 0, self.name
