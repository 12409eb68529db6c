"""Function names and disassembly, against binutils."""

import re
from pathlib import Path

import pytest

from tests.names.tour import described, objdump, tour
from tests.support import flightpt, program, run
from tools.project import ROOT

SOURCE = ROOT / "tests/programs/named.c"
LIBC = Path("/usr/lib/x86_64-linux-gnu/libc.so.6")
LIBM = Path("/usr/lib/x86_64-linux-gnu/libm.so.6")


def sized_functions(path, *options):
    """{address: (size, names)}"""
    functions = {}
    for line in run("nm", "-S", "--defined-only", *options, path).stdout.splitlines():
        if row := re.fullmatch(r"([0-9a-f]{16}) ([0-9a-f]{16}) [tTwWi] (.*)", line):
            entry = functions.setdefault(int(row[1], 16), (int(row[2], 16), set()))
            entry[1].add(row[3].split("@")[0])
    return functions


def names_in(path, folder, *options):
    return described(tour(path, objdump(path), folder), "--symbols", *options)


def build(folder, *flags, compiler="gcc"):
    run(compiler, "-O2", "-g", "-Wl,--build-id", *flags, SOURCE, "-o", folder / "built")
    return folder / "built"


@pytest.mark.parametrize("name", ["named", "named-cxx"])
def test_every_instruction_has_the_function_that_nm_gives(name, tmp_path):
    found = names_in(program(name), tmp_path)
    functions = sized_functions(program(name), "--demangle")
    assert len(functions) > 8
    for start, (size, names) in functions.items():
        assert start in found
        for address in found.keys() & range(start, start + size):
            row = found[address]
            assert row["function"] in names
            assert (row["offset"], row["file"]) == (address - start, name)


def test_rust_assembly_and_aliases_read_as_people_know_them(tmp_path):
    found = names_in(program("named"), tmp_path)
    names = {row["function"] for row in found.values()}
    assert {"demo::parser::parse", "demo::lexer::scan", "has_cold_part.cold"} <= names
    assert "__holds" not in names
    bare = [row for row in found.values() if row["function"] == "bare_assembly"]
    assert [row["offset"] for row in bare[:3]] == [0, 2, 4]


@pytest.mark.parametrize(
    "flags",
    [
        "-pie",
        "-no-pie -fno-pic",
        "-Wl,-z,now",
        "-fcf-protection -Wl,-z,ibtplt",
        "-fuse-ld=gold",
    ],
)
def test_plt_entries_are_named_as_by_objdump(flags, tmp_path):
    path = build(tmp_path, *flags.split())
    found = names_in(path, tmp_path)
    entries = [each for each in objdump(path) if each.label.endswith("@plt")]
    assert {"puts@plt", "strlen@plt"} <= {each.label for each in entries}
    for each in entries:
        assert found[each.address]["function"] == each.label


def test_a_static_programs_plt_is_named_for_its_resolvers(tmp_path):
    path = build(tmp_path, "-static")
    bundle = tour(path, objdump(path, "-j", ".plt"), tmp_path)
    names = {row["function"] for row in described(bundle, "--symbols").values()}
    assert {"strlen@plt", "memset@plt"} <= names


def test_32_bit_code_has_its_names_and_its_registers(tmp_path):
    source, path = tmp_path / "narrow.c", tmp_path / "narrow.so"
    source.write_text("int far(int); int near(int x) { return far(x) + 1; }")
    run("gcc", "-m32", "-O2", "-fPIC", "-shared", "-nostdlib", source, "-o", path)
    bundle = tour(path, objdump(path), tmp_path, bits=32)
    found = described(bundle, "--symbols", "--disassemble").values()
    pairs = {(row["function"], row["disassembly"]) for row in found}
    assert {("near", "push %ebx"), ("far@plt", "jmp *0xc(%ebx)")} <= pairs


@pytest.mark.parametrize("name", ["named", "named-cxx"])
def test_a_stripped_file_keeps_its_functions_apart(name, tmp_path):
    run("strip", program(name), "-o", tmp_path / "bare")
    found = names_in(tmp_path / "bare", tmp_path)
    for start, (size, _) in sized_functions(program(name)).items():
        for address in found.keys() & range(start, start + size):
            assert found[address]["function"] == f"bare+{start:#x}"
            assert found[address]["offset"] == address - start


def test_a_library_is_named_from_its_dynamic_symbols(tmp_path):
    path = tmp_path / "libc.so.6"
    run("objcopy", "-R", ".note.gnu.build-id", LIBC, path)
    functions = sized_functions(LIBC, "--dynamic")
    starts = [each for each in objdump(path) if each.address in functions]
    found = described(tour(path, starts, tmp_path), "--symbols")
    assert len(found) == len(starts) > 1000
    for address, row in found.items():
        assert row["function"] in functions[address][1]
    assert {"write", "free", "malloc"} <= {row["function"] for row in found.values()}


def test_odd_and_enormous_names_stay_text(tmp_path):
    # Each S_ doubles the one before, so this would demangle to terabytes.
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    doubling = "_Z1f1AIiE" + "".join(f"S_IS{c}_S{c}_E" for c in digits)
    names = {
        "main": '\x1b[2J"</script>',
        "complain": "long" * 200_000,
        "has_cold_part": doubling,
    }
    table, path = tmp_path / "renames", tmp_path / "odd"
    table.write_text("".join(f"{old} {new}\n" for old, new in names.items()))
    run("objcopy", f"--redefine-syms={table}", program("named"), path)
    starts = [
        each
        for each in objdump(program("named"))
        if each.label in names and each.address == each.label_address
    ]
    bundle = tour(path, starts, tmp_path)
    found = described(bundle, "--symbols")
    assert {row["function"] for row in found.values()} == set(names.values())
    text = flightpt("insns", bundle).stdout
    assert "\x1b" not in text and "odd`\\x1b[2J" in text and names["complain"] in text


# objdump spells out padding, waits, predicates and a few sizes, and Zydis does not.
OTHER_TASTE = re.compile(
    r"xchg +%ax,%ax|cs |repz ret|movabs|fst[cs]w|v?p?cmp(eq|n|l)|cvtsi2s[sd]l"
)


def plain(text):
    return re.sub(r"#.*|<.*|\$0x1,|\b0x0(?=\()|0x|\s", "", text)


@pytest.mark.parametrize("path", [LIBC, LIBM], ids=["libc", "libm"])
def test_mnemonics_are_those_of_objdump(path, tmp_path):
    examples = {
        each.text.split()[0]: each
        for each in objdump(path)
        if not OTHER_TASTE.match(each.text)
    }
    found = described(tour(path, examples.values(), tmp_path), "--disassemble")
    ours = [found[each.address]["disassembly"].split()[0] for each in examples.values()]
    assert ours == list(examples) and len(ours) > 250


def test_operands_are_those_of_objdump(tmp_path):
    instructions = objdump(program("named-cxx"))
    found = described(tour(program("named-cxx"), instructions, tmp_path), "-d")
    for each in instructions:
        ours = found[each.address]["disassembly"]
        if not OTHER_TASTE.match(each.text) and not re.search(r"nop|\$-", ours):
            assert plain(ours) == plain(each.text)


def test_string_operations_are_those_of_objdump(tmp_path):
    pattern = re.compile(r"rep (stos|movs)")
    examples = {each.text: each for each in objdump(LIBC) if pattern.match(each.text)}
    found = described(tour(LIBC, examples.values(), tmp_path), "-d")
    ours = [plain(found[each.address]["disassembly"]) for each in examples.values()]
    assert ours == list(map(plain, examples)) and len(ours) >= 4


def test_intel_syntax_puts_the_destination_first(tmp_path):
    moves = [
        each for each in objdump(program("named")) if each.text == "mov    %rsp,%rdx"
    ]
    (row,) = described(tour(program("named"), moves, tmp_path), "--intel").values()
    assert row["disassembly"] == "mov rdx, rsp"
