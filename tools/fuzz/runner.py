"""Runs one fuzzer."""

import os
import subprocess
import tempfile
from pathlib import Path

from tools.fuzz.seeds import TARGETS
from tools.project import BUILD

FUZZERS = BUILD / "asan/fuzz"
# Far above what an input of some kilobytes needs, even on a busy host.
LIMITS = ["-timeout=120", "-rss_limit_mb=2048", "-malloc_limit_mb=1024"]
# This hides what the commands print, and not the sanitizers' reports.
# A child inherits our peak memory, which libFuzzer would take for its own.
FRESH = ["timeout", "--foreground", "0"]
QUIET = ["-close_fd_mask=3", "-print_final_stats=1"]


def fuzz(name: str, folder: Path, *options: str) -> tuple[int, str]:
    """Keeps the corpus and findings in `folder`. Gives the exit status and the log."""
    program, make_seeds = TARGETS[name]
    corpus, log = folder / "corpus", folder / "log"
    corpus.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch, log.open("w") as out:
        work = Path(scratch, "work")
        for number, seed in enumerate(make_seeds(work)):
            (corpus / f"seed-{number}").write_bytes(seed)
        work.mkdir(exist_ok=True)
        places = [f"-artifact_prefix={folder}/", str(corpus)]
        status = subprocess.call(
            [*FRESH, str(FUZZERS / program), *LIMITS, *QUIET, *options, *places],
            cwd=work,
            env={**os.environ, "TMPDIR": scratch, "G_SLICE": "always-malloc"},
            stderr=out,
        )
    return status, log.read_text(errors="replace")
