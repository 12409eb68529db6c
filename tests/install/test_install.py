"""`make install` and `make deb`, and the programs that they deliver."""

import os
import re
import shutil

import pytest

from tests.golden.files import GOLDEN, RECORDED
from tests.support import rows, run
from tools.project import BUILD, FLIGHTPT, RECORDER, ROOT

PROGRAMS = {path.name: path for path in [FLIGHTPT, RECORDER]}
PACKAGES = ["flightpt", "flightpt-rec", "libflightpt1", "libflightpt-dev"]
each_program = pytest.mark.parametrize("name", PROGRAMS)


def make(*words):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("MAKE")}
    return run("make", "-C", ROOT, *words, env=environment).stdout


def make_here(*words):
    return make(f"BUILD={os.path.relpath(BUILD, ROOT)}", *words)


def commands_of(name):
    found = re.findall(r"^  ([a-z]+)  ", run(PROGRAMS[name], "--help").stdout, re.M)
    assert len(found) >= 5
    return found


def options_of(name, command):
    usage = run(PROGRAMS[name], command, "--usage").stdout
    return set(re.findall(r"\[(--[\w-]+)", usage))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    stage = tmp_path_factory.mktemp("stage")
    make_here("install", f"DESTDIR={stage}", "PREFIX=/opt/pt")
    assert os.listdir(stage) == ["opt"]
    return stage / "opt/pt"


@pytest.fixture(scope="module")
def debs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("debs")
    make_here("deb", f"DEB_FOLDER={folder}")
    return {name: next(folder.glob(f"{name}_*.deb")) for name in PACKAGES}


def assert_does_the_job(programs, work):
    shutil.copytree(GOLDEN / "ring", work / "ring").chmod(0o700)
    run(programs / "flightpt-rec", "pack", "ring", "-o", "b.fpt", cwd=work)
    top = run(programs / "flightpt", "top", "b.fpt", cwd=work).stdout
    assert "collatz_steps" in top
    run(programs / "flightpt", "report", "b.fpt", "-o", "b.html", cwd=work)
    assert "collatz_steps" in (work / "b.html").read_text()


def test_the_installed_programs_work_elsewhere(prefix, tmp_path):
    assert_does_the_job(prefix / "bin", tmp_path)


def test_installed_files_name_the_prefix_and_not_the_stage(prefix):
    unit = (prefix / "lib/systemd/system/flightpt-rec.service").read_text()
    assert "=/opt/pt/bin/flightpt-rec run --config /opt/pt/etc/flightpt/rec" in unit
    assert "/opt/pt/include" in (prefix / "lib/pkgconfig/flightpt.pc").read_text()
    assert not run("grep", "-rl", prefix, prefix, status=1).stdout


def test_installing_again_keeps_the_configuration(prefix):
    config = prefix / "etc/flightpt/recorder.conf"
    assert config.read_text() == (ROOT / "recorder/recorder.conf").read_text()
    config.write_text("size = 4G\n")
    make_here("install-recorder", f"DESTDIR={prefix.parents[1]}", "PREFIX=/opt/pt")
    assert config.read_text() == "size = 4G\n"


@each_program
def test_help_has_examples_and_the_version_is_the_makefiles(name):
    version = re.search(r"VERSION := (.*)", (ROOT / "Makefile").read_text())[1]
    assert run(PROGRAMS[name], "--version").stdout == f"{name} {version}\n"
    for command in commands_of(name):
        examples = run(PROGRAMS[name], command, "-h").stdout.split("Examples:\n")[1]
        assert f"{name} {command}" in examples
        assert all(line.startswith("  ") for line in examples.splitlines()), examples


@each_program
def test_man_pages_give_every_command_and_option(name, prefix):
    def page(title):
        path = prefix / f"share/man/man1/{title}.1"
        done = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", path)
        assert not done.stderr
        return done.stdout

    overview = page(name)
    for command in commands_of(name):
        assert f"{name}-{command}(1)" in overview
        heads = r"^ {7}(?:-., )?(--[\w-]+)"
        found = set(re.findall(heads, page(f"{name}-{command}"), re.M))
        assert found == options_of(name, command)


@each_program
def test_bash_completes_commands_and_options(name, prefix):
    def complete(*words):
        script = """
            . "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _flightpt "$1" "${!#}"; echo "${COMPREPLY[@]}"
        """
        path = prefix / "share/bash-completion/completions" / name
        done = run("bash", "-c", script, "-", path, prefix / "bin" / name, *words)
        return set(done.stdout.split())

    assert complete("") == {*commands_of(name), "--help", "--version"}
    for command in commands_of(name):
        assert complete(command, "--") == options_of(name, command)
        assert not complete(command, "fi")


def test_the_packages_work_together_and_share_no_file(debs, tmp_path):
    root, files = tmp_path / "root", []
    for deb in debs.values():
        files += [
            n for n in run("dpkg-deb", "-X", deb, root).stdout.split() if n[-1] != "/"
        ]
    assert len(files) == len(set(files))
    assert_does_the_job(root / "usr/bin", tmp_path)

    (libraries,) = (path.parent for path in root.rglob("libflightpt.so"))
    example = BUILD / "tests/library/example.c"
    flags = [f"-I{root}/usr/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}"]
    run("cc", example, *flags, "-lflightpt", "-o", tmp_path / "example")
    last = rows("insns", RECORDED, "--comm", "deterministic", "--no-events")
    ip = [row["ip"] for row in last if "ip" in row][-1]
    assert ip in run(tmp_path / "example", RECORDED).stdout


def test_each_package_depends_on_its_own_libraries_alone(debs):
    def depends(name):
        return run("dpkg-deb", "-f", debs[name], "Depends").stdout

    assert "libipt" in depends("flightpt") and "libbpf" not in depends("flightpt")
    assert "libbpf" in depends("flightpt-rec")
    assert not re.search("libipt|libdw|zydis", depends("flightpt-rec"))


def test_the_decoder_builds_without_clang_or_libbpf(tmp_path):
    plan = make(
        "--dry-run", f"BUILD={tmp_path}/b", "install-decoder", "install-library"
    )
    assert "walker.c" in plan and not re.search("clang|bpf|recorder/", plan)
