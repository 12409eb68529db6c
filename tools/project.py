"""Where the project keeps things."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("FLIGHTPT_BUILD", "build")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "flightpt"

FLIGHTPT = BUILD / "flightpt"
RECORDER = BUILD / "flightpt-rec"
