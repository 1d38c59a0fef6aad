"""Builds the engine from this checkout and puts it in the wheel.

CEDAR_WHEEL_PLATFORM is the wheel's platform tag, for a build whose CC and GOARCH suit it. With
`any`, which is the default off Linux, the wheel has no engine.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The engine needs libjpeg-turbo's extensions, which the original libjpeg lacks.
JPEG_PROBE = """
#include <stdio.h>
#include <jpeglib.h>
#ifndef LIBJPEG_TURBO_VERSION
#error
#endif
"""
ENGINE = "./cmd/cedar-engine"
LICENCE_NAME = re.compile(r"(LICEN[CS]E|COPYING|NOTICE)([-_]\w+)?(\.md|\.txt)?", re.IGNORECASE)
# For each C library: its archive, the places of its licence, and what to say before that.
LIBRARIES = {
    "libjpeg-turbo": (
        "libjpeg.a",
        ["share/doc/libjpeg*turbo*/copyright", "share/*/libjpeg-turbo*/LICENSE.md"],
        "This software is based in part on the work of the Independent JPEG Group.\n\n",
    ),
    "libwebp": ("libwebp.a", ["share/doc/libwebp-dev/copyright", "share/*/libwebp*/COPYING"], ""),
}
GO = "Go 1.21 or later"
COMPILER = "a C compiler"
JPEG = "libjpeg-turbo with its headers"
WEBP = "libwebp with its headers"
PROBES = {JPEG: JPEG_PROBE, WEBP: "#include <webp/decode.h>"}
PACKAGES = {
    "sudo apt-get install": {
        GO: "golang-go",
        COMPILER: "gcc",
        JPEG: "libjpeg-dev",
        WEBP: "libwebp-dev",
    },
    "sudo dnf install": {
        GO: "golang",
        COMPILER: "gcc",
        JPEG: "libjpeg-turbo-devel",
        WEBP: "libwebp-devel",
    },
    "conda install -c conda-forge": {
        GO: "go",
        COMPILER: "c-compiler",
        JPEG: "libjpeg-turbo",
        WEBP: "libwebp",
    },
}


class EngineHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return  # An editable install runs the checkout's bin/cedar-engine.
        checkout = Path(self.root).resolve().parent.parent
        if not (checkout / "cmd" / "cedar-engine").is_dir():
            raise SystemExit("error: build the wheel in a full checkout: pip install ./sdk/python")
        native = re.sub("[-.]", "_", sysconfig.get_platform()) if sys.platform == "linux" else "any"
        platform = os.environ.get("CEDAR_WHEEL_PLATFORM", native)
        licences = {"LICENSE": (checkout / "LICENSE").read_text("utf-8")}
        if platform != "any":
            if missing := missing_tools():
                raise SystemExit(advice(missing))
            # Some installations are set never to fetch the toolchain that go.mod asks for.
            os.environ["GOTOOLCHAIN"] = "auto"
            self.scratch = tempfile.TemporaryDirectory()
            binary, licences["THIRD-PARTY-LICENSES"] = build(checkout, Path(self.scratch.name))
            build_data["force_include"][str(binary)] = "cedar_engine/bin/cedar-engine"
            build_data["pure_python"] = False
            build_data["tag"] = f"py3-none-{platform}"
        # The metadata can name only files in the project's folder.
        for name, text in licences.items():
            Path(self.root, name).write_text(text, "utf-8")
        self.metadata.core.license_files[:] = licences

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        for name in self.metadata.core.license_files:
            Path(self.root, name).unlink()


def build(checkout: Path, scratch: Path) -> tuple[Path, str]:
    """Returns the engine, and the licences of all that is linked into it."""
    binary = scratch / "cedar-engine"
    linker, licences = f"-s -w '-extldflags=-L{scratch}'", go_licences(checkout)
    for library, (archive, places, credit) in LIBRARIES.items():
        if found := static_library(archive, places):
            # The linker takes the archive from a folder that has no shared library beside it.
            (scratch / archive).symlink_to(found[0])
            licences[library] = credit + found[1].read_text("utf-8")
    command = [
        "go",
        "build",
        "-buildvcs=false",
        "-trimpath",
        f"-ldflags={linker}",
        "-o",
        str(binary),
    ]
    if subprocess.call([*command, ENGINE], cwd=checkout, env={**os.environ, "CGO_ENABLED": "1"}):
        raise SystemExit("error: the engine did not build; Go's message is above")
    return binary, "\n".join(f"===== {name} =====\n\n{text}" for name, text in licences.items())


def static_library(name: str, places: list[str]) -> tuple[Path, Path] | None:
    """Finds an archive and its licence. Without both, the system's shared library is used."""
    asked = [*compiler(), f"-print-file-name={name}"]
    archive = Path(subprocess.check_output(asked, text=True).strip()).resolve()
    found = (file for root in archive.parents for place in places for file in root.glob(place))
    licence = next(found, None)
    return (archive, licence) if licence and archive.is_file() else None


def go_licences(checkout: Path) -> dict[str, str]:
    def go(*arguments: str) -> list[str]:
        return subprocess.check_output(["go", *arguments], cwd=checkout, text=True).splitlines()

    form = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}\t{{$.Dir}}{{end}}{{end}}"
    folders = {"Go": {Path(go("env", "GOROOT")[0])}}
    for line in filter(None, go("list", "-buildvcs=false", "-deps", "-f", form, ENGINE)):
        module, package = line.split("\t")
        name, root = module.split(" ", 1)
        # A package may have a licence of its own, beside its module's.
        above = (folder for folder in Path(package, "_").parents if folder.is_relative_to(root))
        folders.setdefault(name, set()).update(above)
    return {
        name: "\n".join(
            file.read_text(errors="replace")
            for folder in sorted(folders[name])
            for file in sorted(folder.iterdir())
            if LICENCE_NAME.fullmatch(file.name)
        )
        for name in sorted(folders)
    }


def compiler() -> list[str]:
    return os.environ.get("CC", "").split() or ["gcc" if shutil.which("gcc") else "cc"]


def missing_tools() -> list[str]:
    missing = [] if shutil.which("go") else [GO]
    if not shutil.which(compiler()[0]):
        return [*missing, COMPILER, *PROBES]
    flags = [os.environ.get(name, "") for name in ("CGO_CPPFLAGS", "CGO_CFLAGS")]
    probe = [*compiler(), *" ".join(flags).split(), "-E", "-x", "c", "-"]
    for library, program in PROBES.items():
        if subprocess.run(probe, input=program, text=True, capture_output=True).returncode:
            missing.append(library)
    return missing


def advice(missing: list[str]) -> str:
    lines = [f"error: building cedar-engine needs {' and '.join(missing)}. Run one of these:"]
    for command, names in PACKAGES.items():
        lines.append(f"  {command} {' '.join(names[tool] for tool in missing)}")
    return "\n".join(lines)
