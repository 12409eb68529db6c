"""Debian's stock kernels, downloaded and unpacked but never installed."""

import contextlib
import lzma
import re
import tempfile
from pathlib import Path
from typing import Iterable

from tools.project import CACHE
from tools.vm.errors import MachineError, tool_output

# The cloud flavour is small and boots fast.
METAPACKAGES = {
    "6.1": "linux-image-cloud-amd64",
    "6.12": "linux-image-6.12-cloud-amd64",
}


class Kernel:
    def __init__(self, series: str) -> None:
        self.folder = CACHE / "kernels" / series
        if not self.folder.exists():
            _download(METAPACKAGES[series], self.folder)
        self.image = next(self.folder.glob("boot/vmlinuz-*"))
        self.release = self.image.name.removeprefix("vmlinuz-")

    def modules(self, names: Iterable[str]) -> dict[str, bytes]:
        """The named modules and all that they depend on, uncompressed."""
        paths = {_module_name(p.name): p for p in self.folder.rglob("*.ko*")}
        listing = next(self.folder.rglob("modules.builtin")).read_text()
        built_in = {_module_name(Path(path).name) for path in listing.split()}
        found: dict[str, bytes] = {}
        wanted = list(names)
        while wanted:
            name = _module_name(wanted.pop())
            if name in built_in or name in found:
                continue
            if name not in paths:
                raise MachineError(f"Linux {self.release} has no module {name}")
            found[name] = _read_module(paths[name])
            wanted += _dependencies(found[name])
        return found


def _download(metapackage: str, folder: Path) -> None:
    depends = tool_output("apt-cache", "depends", metapackage)
    package = re.search(r"linux-image-\d+\.\d+\.\d\S*", depends)
    if not package:
        raise MachineError(
            f"apt does not know {metapackage}: "
            "run `apt-get update`, with bookworm-security among the sources"
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as name:
        work = Path(name)
        tool_output("apt-get", "download", package[0], cwd=work)
        tool_output("dpkg-deb", "--extract", next(work.glob("*.deb")), work / "tree")
        with contextlib.suppress(OSError):  # Another run got there first.
            (work / "tree").rename(folder)


def _module_name(file_name: str) -> str:
    return file_name.split(".")[0].replace("-", "_")


def _read_module(path: Path) -> bytes:
    content = path.read_bytes()
    return lzma.decompress(content) if path.suffix == ".xz" else content


def _dependencies(module: bytes) -> list[str]:
    listed = re.search(rb"\0depends=([\w,-]+)", module)
    return listed[1].decode().split(",") if listed else []
