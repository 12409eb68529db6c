"""Makes a bundle whose trace visits each instruction of an ELF file once."""

import re
import struct
from dataclasses import dataclass

from tests.support import flightpt, rows, run

PSB = b"\x02\x82" * 8
PSBEND = b"\x02\x23"
BARE_PGD = b"\x01"
PGE, PGD, FUP = 0xD1, 0xC1, 0xDD
BRANCH = re.compile(
    r"(bnd |notrack |repz )*(j\w+|call|ret|syscall|int)\b *(?P<to>[0-9a-f]+ )?"
)
# These leave the instruction stream in ways that a tour does not spell out.
AWKWARD = re.compile(r"\(bad\)|xbegin|xabort|xend|addr32|data16|rex")


@dataclass
class Instruction:
    address: int
    size: int
    text: str
    label: str
    label_address: int


def every_instruction(path, *options):
    listing = run("objdump", "-d", "--insn-width=15", *options, path).stdout
    instructions = []
    for line in listing.splitlines():
        if label := re.fullmatch(r"([0-9a-f]+) <(.*)>:", line):
            start, name = int(label[1], 16), label[2]
        elif row := re.fullmatch(r" *([0-9a-f]+):\t([0-9a-f ]+)\t(.*)", line):
            size = len(row[2].split())
            instructions.append(Instruction(int(row[1], 16), size, row[3], name, start))
    return instructions


def objdump(path, *options):
    """The instructions that a tour can visit."""
    instructions = every_instruction(path, *options)
    return [each for each in instructions if not AWKWARD.search(each.text)]


def visit(instruction):
    """Tracing stops where a branch lands, or else by an interrupt."""
    start = struct.pack("<BQ", PGE, instruction.address)
    end = instruction.address + instruction.size
    if branch := BRANCH.match(instruction.text):
        return start + struct.pack("<BQ", PGD, int(branch["to"] or "1", 16))
    return start + struct.pack("<BQ", FUP, end) + BARE_PGD


def tour(path, instructions, folder, bits=64):
    """The file lies at its link addresses."""
    start = PSB + bytes([0x99, 1 if bits == 64 else 2]) + PSBEND
    trace, bundle = folder / "tour.pt", folder / f"{path.name}.fpt"
    trace.write_bytes(
        b"".join(
            (b"" if index % 200 else start) + visit(instruction)
            for index, instruction in enumerate(instructions)
        )
    )
    flightpt(
        "import", "--raw", trace, "--cpu-model", "6/94/3", "--elf", path, "-o", bundle
    )
    return bundle


def described(bundle, *options, **settings):
    """Its rows by address."""
    found = rows("insns", bundle, "--no-events", *options, **settings)
    return {int(row["ip"], 16): row for row in found if "ip" in row}
