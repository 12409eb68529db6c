"""The committed recordings of tests/programs/deterministic.c."""

from pathlib import Path

from tests.golden import reader

GOLDEN = Path(__file__).parent / "version-1"
RECORDED = GOLDEN / "recorded.fpt"
BUNDLES = [RECORDED, GOLDEN / "cut.fpt", GOLDEN / "imported.fpt"]
PROGRAM = "/opt/deterministic"


def extract_program(sysroot):
    """Gives the very build that was recorded, at its path under `sysroot`."""
    bundle = reader.read(RECORDED)
    (key,) = (key for key in bundle.streams if key[0] == "code")
    path = Path(f"{sysroot}{PROGRAM}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(bundle.raw(*key))
    path.chmod(0o700)
    return path
