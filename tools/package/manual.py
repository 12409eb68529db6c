"""Writes a program's man pages from its --help: `manual.py PROGRAM FOLDER`."""

import os
import re
import subprocess
import sys
from pathlib import Path

# argp starts an option's line with its dashes, and indents the rest of its text more.
OPTION = re.compile(r"^ {2,6}(-.*?)(?: {2,}(.*))?\n((?: {20,}.*\n)*)", re.M)
COMMAND = re.compile(r"^  ([a-z]+) {2,}(.*)", re.M)
EXIT_STATUS = "0 for success, 1 for failure, 2 for wrong usage."


def ask(program: Path, *words: str) -> str:
    environment = {"LC_ALL": "C", "PATH": os.defpath}
    return subprocess.check_output([str(program), *words], text=True, env=environment)


def roff(text: str) -> str:
    for plain, escaped in [("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga")]:
        text = text.replace(plain, escaped)
    return re.sub(r"^\.", r"\\&.", text, flags=re.M)


def entries(pairs: list[tuple[str, str]]) -> str:
    return "\n".join(f".TP\n\\fB{roff(term)}\\fR\n{roff(text)}" for term, text in pairs)


def options(text: str) -> str:
    found = OPTION.findall(text)
    return entries([(term, " ".join(f"{a} {b}".split())) for term, a, b in found])


def page(
    name: str, version: str, text: str, body: dict[str, str], see: list[str]
) -> str:
    usage, summary = text.split("\n\n")[0].split("\n", 1)
    examples = text.split("\nExamples:\n")[1].split("\n\n")[0].rstrip()
    sections = {
        "NAME": roff(f"{name} - {' '.join(summary.split()).rstrip('.')}"),
        "SYNOPSIS": roff(usage.removeprefix("Usage: ")),
        **body,
        "EXAMPLES": f".EX\n{roff(examples)}\n.EE",
        "EXIT STATUS": EXIT_STATUS,
        "SEE ALSO": ",\n".join(f".BR {roff(other)} (1)" for other in see),
    }
    head = f'.TH {roff(name.upper())} 1 "" "{roff(version)}"\n.nh\n.ad l\n'
    return head + "".join(f'.SH "{key}"\n{value}\n' for key, value in sections.items())


def main(program: Path, folder: Path) -> None:
    version, overview = ask(program, "--version").strip(), ask(program, "--help")
    commands = COMMAND.findall(overview)
    names = [f"{program.name}-{command}" for command, _ in commands]
    body = {"COMMANDS": entries(commands)}
    pages = {program.name: page(program.name, version, overview, body, names)}
    for name, (command, _) in zip(names, commands):
        text = ask(program, command, "--help")
        body = {"OPTIONS": options(text)}
        pages[name] = page(name, version, text, body, [program.name])
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in pages.items():
        (folder / f"{name}.1").write_text(content)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
