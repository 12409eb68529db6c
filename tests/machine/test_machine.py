"""What the machine offers to the scripts that it runs."""

import pytest

from tools.vm import Machine, MachineError, qemu


def test_a_power_cut_keeps_only_what_was_synced(tmp_path):
    machine = Machine(disk=tmp_path / "disk", cpus=1, timeout_s=120)
    script = """
        echo safe >/disk/synced; sync
        echo lost >/disk/cached; echo result >file
        power-cut 7; echo never
    """
    cut = machine.run(script, tmp_path / "cut")
    assert (cut.status, cut.output) == (7, "")
    assert (cut.files / "file").read_text() == "result\n"
    after = machine.run("cat /disk/synced; ls /disk | cat", tmp_path / "after")
    assert after.output.split() == ["safe", "lost+found", "synced"]


def test_a_script_that_never_ends_is_stopped(tmp_path):
    with pytest.raises(MachineError, match="ran over 0.5 s"):
        Machine(timeout_s=0.5).run("sleep 1000", tmp_path)


def test_another_qemu_is_refused_with_the_reason(tmp_path, monkeypatch):
    other = tmp_path / qemu.PROGRAM
    other.write_text("#!/bin/sh\necho QEMU emulator version 9.1.0\n")
    other.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MachineError, match="9.1.0 cannot host the PT model.*7.2"):
        qemu.check_can_host(tmp_path / "plugin.so")
