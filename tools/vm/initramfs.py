"""The guest's root file system. Host files keep their paths in it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from tools.vm.errors import MachineError, tool_output

MERGED_INTO_USR = ["bin", "sbin", "lib", "lib64"]
FOLDERS = ["dev", "etc", "proc", "root", "run", "sys", "usr/local/bin", "var/lib"]
WORLD_WRITABLE = ["out", "tmp", "var/tmp"]
LIBRARY_CACHE = Path("/etc/ld.so.cache")


class Initramfs:
    def __init__(self, staging: Path) -> None:
        self.root = staging
        for name in MERGED_INTO_USR:
            self.add_folder(f"usr/{name}")
            (staging / name).symlink_to(f"usr/{name}")
        for name in FOLDERS:
            self.add_folder(name)
        for name in WORLD_WRITABLE:
            self.add_folder(name).chmod(0o1777)
        # Only this leads to libraries outside /usr/lib, such as a newer compiler's.
        self.add_copy(LIBRARY_CACHE, LIBRARY_CACHE)

    def add_folder(self, guest_path: str | Path) -> Path:
        folder = self._staged(guest_path)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def add_bytes(self, guest_path: str, content: bytes) -> None:
        self.add_folder(Path(guest_path).parent)
        self._staged(guest_path).write_bytes(content)

    def add_copy(self, host_path: Path, guest_path: str | Path) -> None:
        """Copies a file, or a folder with all that is in it."""
        if not host_path.exists():
            raise MachineError(f"{host_path} does not exist")
        self.add_folder(Path(guest_path).parent)
        target = self._staged(guest_path)
        if host_path.is_dir():
            shutil.copytree(
                host_path, target, dirs_exist_ok=True, ignore_dangling_symlinks=True
            )
        else:
            target.unlink(missing_ok=True)
            shutil.copy2(host_path, target)

    def add_program(self, name: str | Path) -> None:
        """Copies a program or library with its libraries, and puts it on the PATH."""
        path = Path(shutil.which(name) or name).absolute()
        real_path = path.resolve()
        for file in [real_path, *_shared_libraries(real_path)]:
            self.add_copy(file, file)
        command = self._staged("usr/local/bin") / path.name
        if not os.path.lexists(command):
            command.symlink_to(real_path)

    def write(self, archive: Path) -> None:
        names = sorted(str(p.relative_to(self.root)) for p in self.root.rglob("*"))
        cpio = ["cpio", "--create", "--null", "--format=newc", "--owner=0:0"]
        tool_output(*cpio, "-O", archive, cwd=self.root, stdin="\0".join(names))

    def _staged(self, guest_path: str | Path) -> Path:
        return self.root / os.path.normpath(f"/{guest_path}").lstrip("/")


def _shared_libraries(program: Path) -> list[Path]:
    # ldd fails on scripts and static programs, which need no library.
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    return [Path(path) for path in re.findall(r"(/.*) \(0x", listing)]
