"""Usage: dist.py FOLDER

Builds the wheel, and an archive with the same engine, for this machine's platform.
"""

import hashlib
import io
import platform
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COMPLETIONS = {"bash": "cedar-engine.bash", "zsh": "_cedar-engine", "fish": "cedar-engine.fish"}


def build_wheel(out: Path) -> Path:
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", str(out)]
    done = subprocess.run(command, cwd=ROOT / "sdk/python", stdout=subprocess.DEVNULL)
    if done.returncode:
        raise SystemExit(done.returncode)
    return max(out.glob("*.whl"), key=lambda wheel: wheel.stat().st_mtime)


def archive_files(wheel: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(wheel) as packed:
        wanted = ("cedar-engine", "LICENSE", "THIRD-PARTY-LICENSES")
        files = {Path(n).name: packed.read(n) for n in packed.namelist() if Path(n).name in wanted}
    linked = (b"== libjpeg-turbo ==", b"== libwebp ==")
    if not all(name in files["THIRD-PARTY-LICENSES"] for name in linked):
        wheel.unlink()
        raise SystemExit(
            "error: a release links libjpeg-turbo and libwebp in, and so needs libjpeg.a,"
            " libwebp.a and their licences. On Debian: sudo apt-get install libjpeg-dev libwebp-dev"
        )
    with tempfile.TemporaryDirectory() as scratch:
        engine = Path(scratch, "cedar-engine")
        engine.write_bytes(files["cedar-engine"])
        engine.chmod(0o755)
        for shell, name in COMPLETIONS.items():
            files[f"completions/{name}"] = subprocess.check_output([engine, "completion", shell])
    for pattern in ("README.md", "docs/*", "deploy/*"):
        files |= {str(f.relative_to(ROOT)): f.read_bytes() for f in sorted(ROOT.glob(pattern))}
    return files


def main() -> None:
    out = Path(sys.argv[1]).resolve()
    wheel = build_wheel(out)
    files = archive_files(wheel)
    name = f"cedar-engine-{wheel.name.split('-')[1]}-{sys.platform}-{platform.machine()}"
    archive = out / f"{name}.tar.gz"
    with tarfile.open(archive, "w:gz", compresslevel=6) as tar:
        for path, data in files.items():
            entry = tarfile.TarInfo(f"{name}/{path}")
            entry.size, entry.mtime = len(data), wheel.stat().st_mtime
            entry.mode = 0o755 if path == "cedar-engine" else 0o644
            tar.addfile(entry, io.BytesIO(data))
    sums = (f"{hashlib.sha256(f.read_bytes()).hexdigest()}  {f.name}\n" for f in (wheel, archive))
    (out / "SHA256SUMS").write_text("".join(sums))
    print(wheel, archive, sep="\n")


if __name__ == "__main__":
    main()
