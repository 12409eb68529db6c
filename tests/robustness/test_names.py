"""Names in a bundle stay text: they steer no terminal, and name no file."""

import json
import re

import pytest

from tests.golden import reader, writer
from tests.golden.files import RECORDED
from tests.robustness.commands import PRINTERS, WRITERS, invoke
from tests.support import flightpt, rows

# An escape sequence, BEL, CR, CSI in UTF-8 and as a byte, bad UTF-8, and a new line.
UNRULY = b"\x1b[31m\x07\r\xc2\x9b\x9b\xff\n~\"'\\<&;%n"
CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f]|\n~")


def disguise(record, path):
    for field in ["comm", "missing"]:
        if getattr(record, field, None) is not None:
            setattr(record, field, b"../" + UNRULY)
    if record.kind == "image":
        record.path, record.build_id = path, b"/../" + UNRULY
    return writer.format_record(record)


@pytest.fixture(scope="module", params=["climbing", "absolute", "unruly"])
def hostile(request, tmp_path_factory):
    """A bundle, and the folder that its paths aim at."""
    folder = tmp_path_factory.mktemp("names")
    aimed_at = folder / "aimed-at"
    aimed_at.mkdir()
    path = {
        "climbing": b"/.." * 12 + bytes(aimed_at / "file"),
        "absolute": bytes(aimed_at / "file"),
        "unruly": b"/" + UNRULY + b"/..",
    }[request.param]
    bundle = reader.read(RECORDED)
    text = UNRULY.decode(errors="replace")
    bundle.manifest.update(host=text, kernel=text, source=text)
    bundle.manifest["cpu"]["vendor"] = bundle.manifest["trigger"]["text"] = text
    bundle.manifest["triple"] += text
    for chunk in bundle.streams["state", 0]:
        chunk.raw = b"".join(disguise(r, path) for r in reader.parse_records(chunk.raw))
    (code,) = (chunks[0] for key, chunks in bundle.streams.items() if key[0] == "code")
    for name in [b"collatz_steps", b"deterministic.c"]:
        code.raw = code.raw.replace(name, UNRULY[: len(name)])
    return writer.write(bundle, folder / "hostile.fpt"), aimed_at


def assert_plain(done):
    for stream in done.stdout, done.stderr:
        assert not CONTROL.search(stream.decode())


@pytest.mark.parametrize("line", PRINTERS)
def test_printed_names_are_plain_text(line, hostile):
    status = invoke(line, RECORDED, status=None).returncode
    assert_plain(invoke(line, hostile[0], status=status, text=False))
    done = invoke(line, hostile[0], "--json", status=None, text=False)
    assert_plain(done)
    assert all(isinstance(json.loads(row), dict) for row in done.stdout.splitlines())


def test_the_names_do_reach_the_output(hostile):
    assert "\\x1b[31m" in flightpt("top", hostile[0]).stdout
    assert "\\x1b[31m" in flightpt("threads", hostile[0]).stdout


def test_why_and_a_nearest_name_are_plain_text(hostile):
    slowest = rows("latency", hostile[0], "descend")[0]
    assert_plain(flightpt("why", hostile[0], slowest["id"], text=False))
    done = flightpt("latency", hostile[0], "[31m", status=None, text=False)
    assert done.returncode != 0
    assert_plain(done)


@pytest.mark.parametrize("line", WRITERS)
def test_written_files_stay_where_they_were_asked_for(line, hostile, tmp_path):
    path, aimed_at = hostile
    out = tmp_path / "a/b/out"
    out.parent.mkdir(parents=True)
    assert_plain(invoke(line, path, "-o", out, text=False, cwd=tmp_path))
    written = [file for file in tmp_path.rglob("*") if not file.is_dir()]
    assert written and all(out == file or out in file.parents for file in written)
    assert not any(file.is_symlink() for file in written)
    assert not list(aimed_at.iterdir())
    if line.split()[-1] in ["chrome", "folded", "report", "TID"]:
        assert not CONTROL.search(out.read_bytes().decode())
