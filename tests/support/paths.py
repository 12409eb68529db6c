"""Where the tests' inputs are."""

import os
from pathlib import Path

import pytest

from tools.project import BUILD, ROOT

CORPUS = Path(os.environ.get("FLIGHTPT_CORPUS", ROOT.parent / "shared/corpus"))


def corpus(name=""):
    """A path among the traces from real hardware. Skips the test if it is absent."""
    path = CORPUS / name
    if not path.exists():
        pytest.skip(f"no hardware trace at {path}; FLIGHTPT_CORPUS names their folder")
    return path


def program(name):
    """The build of tests/programs/NAME.c or NAME.cc."""
    return BUILD / "tests/programs" / name
