"""What the end-to-end tests share."""

from tests.support.commands import flightpt, rows, run, single_step
from tests.support.paths import corpus, program

__all__ = ["corpus", "flightpt", "program", "rows", "run", "single_step"]
