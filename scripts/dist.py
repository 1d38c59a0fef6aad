"""Usage: dist.py FOLDER COMPILERS

Builds a release, with the compilers that install-release-compilers.sh has put in a folder: for each
CPU a wheel and an archive with the same engine, and a wheel with no engine for other platforms.
"""

import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COMPLETIONS = {"bash": "cedar-engine.bash", "zsh": "_cedar-engine", "fish": "cedar-engine.fish"}
GOARCH = {"x86_64": "amd64", "aarch64": "arm64"}
GLIBC_MINOR = 28


def build_wheel(out: Path, platform: str, **environment: str) -> Path:
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", str(out)]
    environment = {**os.environ, **environment, "CEDAR_WHEEL_PLATFORM": platform}
    if subprocess.call(command, cwd=ROOT / "sdk/python", env=environment):
        raise SystemExit(1)
    return max(out.glob(f"*-{platform}.whl"), key=lambda wheel: wheel.stat().st_mtime)


def audit(wheel: Path) -> None:
    report = subprocess.check_output([sys.executable, "-m", "auditwheel", "show", "--json", wheel])
    tag = json.loads(report)["overall_tag"]
    if not tag.startswith("manylinux_2_") or int(tag.split("_")[2]) > GLIBC_MINOR:
        wheel.unlink()
        raise SystemExit(f"error: {wheel.name} is only fit for {tag}:\n{report.decode()}")


def engine_files(wheel: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(wheel) as packed:
        wanted = ("cedar-engine", "LICENSE", "THIRD-PARTY-LICENSES")
        return {Path(n).name: packed.read(n) for n in packed.namelist() if Path(n).name in wanted}


def common_files(native_wheel: Path) -> dict[str, bytes]:
    files = {}
    with tempfile.TemporaryDirectory() as scratch:
        engine = Path(scratch, "cedar-engine")
        engine.write_bytes(engine_files(native_wheel)["cedar-engine"])
        engine.chmod(0o755)
        for shell, name in COMPLETIONS.items():
            files[f"completions/{name}"] = subprocess.check_output([engine, "completion", shell])
    for pattern in ("README.md", "docs/**/*", "deploy/*"):
        found = filter(Path.is_file, sorted(ROOT.glob(pattern)))
        files |= {str(file.relative_to(ROOT)): file.read_bytes() for file in found}
    return files


def build_archive(wheel: Path, machine: str, common: dict[str, bytes]) -> Path:
    name = f"cedar-engine-{wheel.name.split('-')[1]}-linux-{machine}"
    archive = wheel.with_name(f"{name}.tar.gz")
    with tarfile.open(archive, "w:gz", compresslevel=6) as tar:
        for path, data in (engine_files(wheel) | common).items():
            entry = tarfile.TarInfo(f"{name}/{path}")
            entry.size, entry.mtime = len(data), int(wheel.stat().st_mtime)
            entry.mode = 0o755 if path == "cedar-engine" else 0o644
            tar.addfile(entry, io.BytesIO(data))
    return archive


def main() -> None:
    out, compilers = (Path(argument).resolve() for argument in sys.argv[1:])
    wheels = {}
    for machine, goarch in GOARCH.items():
        compiler = str(compilers / f"bin/{machine}-conda-linux-gnu-gcc")
        platform = f"manylinux_2_{GLIBC_MINOR}_{machine}"
        wheels[machine] = build_wheel(out, platform, CC=compiler, GOARCH=goarch, CGO_ENABLED="1")
        audit(wheels[machine])
    common = common_files(wheels["x86_64"])
    archives = [build_archive(wheel, machine, common) for machine, wheel in wheels.items()]
    files = [*wheels.values(), build_wheel(out, "any"), *archives]
    sums = (f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in files)
    (out / "SHA256SUMS").write_text("".join(sums))
    print(*archives, sep="\n")


if __name__ == "__main__":
    main()
