"""Source lines and inlined frames against llvm-symbolizer, and where they are found."""

import functools
import http.server
import json
import os
import re
import shutil
import threading

import pytest

from tests.names.tour import described, objdump, tour
from tests.support import flightpt, program, run
from tools.project import ROOT

NAMED = program("named")


def symbolize(path, addresses):
    """{address: [(function, file, line, column)]}, the innermost frame first."""
    text = "".join(f"{address:#x}\n" for address in addresses)
    lines = run(
        "llvm-symbolizer-22", "--output-style=JSON", "-e", path, input=text
    ).stdout
    return {
        int(answer["Address"], 16): [
            (each["FunctionName"], each["FileName"], each["Line"], each["Column"])
            for each in answer["Symbol"]
        ]
        for answer in map(json.loads, lines.splitlines())
    }


def places(row):
    return [
        (os.path.normpath(each["source"]), each["line"], each["column"])
        for each in [row, *row["inlined"]]
    ]


def inlined_names(found):
    return {each["function"] for row in found.values() for each in row["inlined"]}


def assert_same_lines(found, path):
    known = {
        address: frames
        for address, frames in symbolize(path, found).items()
        if frames[0][2]
    }
    assert len(known) > 40 and max(map(len, known.values())) >= 3
    for address, frames in known.items():
        expected = [(os.path.normpath(each[1]), *each[2:]) for each in frames]
        assert places(found[address]) == expected, hex(address)


@pytest.mark.parametrize(
    "command",
    [
        "gcc -g named.c",
        "gcc -gdwarf-4 -no-pie named.c",
        "gcc -g -gz -flto named.c",
        "clang-22 -g -Wno-gcc-compat named.c",
        "g++ -g named-cxx.cc",
    ],
)
def test_lines_and_inlined_frames(command, tmp_path):
    path = tmp_path / "built"
    run(*command.split(), "-O2", "-o", path, cwd=ROOT / "tests/programs")
    found = described(tour(path, objdump(path), tmp_path), "--source")
    assert_same_lines(found, path)
    if "named.c" in command:
        assert inlined_names(found) == {"innermost", "middle"}
    else:
        assert any(name.startswith("std::vector<") for name in inlined_names(found))


def test_text_tells_where_a_line_was_inlined(tmp_path):
    source = (ROOT / "tests/programs/named.c").read_text().splitlines()
    inner, middle, outer = (
        next(number for number, line in enumerate(source, 1) if words in line)
        for words in ("the inlined line", "= innermost(", "return middle(")
    )
    text = flightpt("insns", tour(NAMED, objdump(NAMED), tmp_path), "--source").stdout
    assert (
        f"named.c:{inner} in innermost, inlined at named.c:{middle} in middle, "
        f"inlined at named.c:{outer}\n"
    ) in text


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def tree_path(folder, identity):
    path = folder / ".build-id" / identity[:2] / f"{identity[2:]}.debug"
    path.parent.mkdir(parents=True)
    return path


@pytest.fixture(scope="module")
def stripped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stripped")
    run("strip", NAMED, "-o", folder / "bare")
    return tour(folder / "bare", objdump(NAMED), folder)


def assert_named(found):
    assert_same_lines(found, NAMED)
    assert "has_cold_part" in {row["function"] for row in found.values()}


def assert_unnamed(found):
    assert len(found) > 40
    assert not any(row["source"] for row in found.values())
    assert all(re.match(r"bare\+|.*@plt", row["function"]) for row in found.values())


def test_a_debug_file_is_found_in_a_build_id_tree(stripped, tmp_path):
    run("objcopy", "--only-keep-debug", NAMED, tree_path(tmp_path, build_id(NAMED)))
    assert_unnamed(described(stripped, "-s", "--symbols"))
    assert_named(described(stripped, "-s", "--symbols", "--debug-dir", tmp_path))


def test_an_unstripped_file_is_found_under_any_name(stripped, tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    shutil.copy(NAMED, tmp_path / "a/b/whatever")
    for name in ("0-stripped", "z-stripped"):
        run("strip", NAMED, "-o", tmp_path / name)
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert_named(described(stripped, "-s", "--symbols", "--debug-dir", tmp_path))


def test_a_file_with_another_build_id_is_not_used(stripped, tmp_path):
    shutil.copy(program("named-cxx"), tree_path(tmp_path, build_id(NAMED)))
    assert_unnamed(described(stripped, "-s", "--symbols", "--debug-dir", tmp_path))


def test_a_mistyped_debug_dir_is_an_error(stripped, tmp_path):
    done = flightpt("insns", stripped, "--debug-dir", tmp_path / "typo", status=1)
    assert f"--debug-dir: cannot read {tmp_path}/typo: No such file" in done.stderr


def test_debuginfod_is_asked_only_when_it_is_configured(stripped, tmp_path):
    served = tmp_path / "served/buildid" / build_id(NAMED) / "debuginfo"
    served.parent.mkdir(parents=True)
    shutil.copy(NAMED, served)
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    handler = functools.partial(Handler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            env = {"DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")}
            assert_unnamed(described(stripped, "-s", "--symbols", env=env))
            env["DEBUGINFOD_URLS"] = f"http://127.0.0.1:{server.server_port}"
            assert_named(described(stripped, "-s", "--symbols", env=env))
        finally:
            server.shutdown()
    assert requests == [f"/buildid/{build_id(NAMED)}/debuginfo"]


def trap(path):
    """Whatever opens the path waits for ever, and the test times out."""
    path.unlink()
    os.mkfifo(path)


def test_a_shared_dwz_file_is_found_by_build_id_and_never_by_path(tmp_path):
    first, second = (shutil.copy(NAMED, tmp_path / name) for name in ("a", "b"))
    shared, folder = tmp_path / "shared", tmp_path / "debug"
    run("dwz", "-m", shared, "-M", shared, first, second)
    folder.mkdir()
    shutil.copy(shared, folder)
    trap(shared)
    bundle = tour(first, objdump(NAMED), tmp_path)
    assert "innermost" not in inlined_names(described(bundle, "-s", timeout=60))
    found = described(bundle, "-s", "--debug-dir", folder, timeout=60)
    assert inlined_names(found) == {"innermost", "middle"}
    assert_same_lines(found, NAMED)


def test_links_to_split_dwarf_and_debug_files_are_not_followed(tmp_path):
    path, source = tmp_path / "split", ROOT / "tests/programs/named.c"
    run("gcc", "-O2", "-g", "-gsplit-dwarf", source, "-o", path)
    instructions = objdump(path)
    (split,) = tmp_path.glob("*.dwo")
    run("objcopy", f"--add-gnu-debuglink={split}", path)
    trap(split)
    bundle = tour(path, instructions, tmp_path)
    found = described(bundle, "-s", cwd=tmp_path, timeout=60)
    assert str(source) in {row["source"] for row in found.values()}
