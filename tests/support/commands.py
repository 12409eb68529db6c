"""Runs the real commands on the host."""

import functools
import json
import shlex
import subprocess

from tools.project import BUILD, FLIGHTPT


def run(*command, status=0, timeout=300, text=True, **options):
    """Captures a command's output, and checks its exit status unless that is None."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words, capture_output=True, timeout=timeout, text=text, **options
    )
    assert status in (None, done.returncode), (
        f"{shlex.join(words)} exited with {done.returncode}, not {status}:\n"
        f"{done.stderr[-4000:]}"
    )
    return done


def flightpt(*arguments, **options):
    return run(FLIGHTPT, *arguments, **options)


def rows(*arguments, **options):
    """The rows of `flightpt ARGUMENTS --json`."""
    lines = flightpt(*arguments, "--json", **options).stdout.split("\n")
    return [json.loads(line) for line in lines if line]


@functools.cache
def single_step(*command):
    """The address of every instruction that the command executes, by ptrace."""
    listing = run(BUILD / "tools/single-step", *command).stdout
    return [int(line, 16) for line in listing.split()]
