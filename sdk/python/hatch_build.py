"""Builds the engine from this checkout and puts it in the wheel."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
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
        if missing := missing_tools():
            raise SystemExit(advice(missing))
        # Some installations are set never to fetch the toolchain that go.mod asks for.
        os.environ["GOTOOLCHAIN"] = "auto"
        self.scratch = tempfile.TemporaryDirectory()
        binary, notices = build(checkout, Path(self.scratch.name))
        build_data["force_include"][str(binary)] = "cedar_engine/bin/cedar-engine"
        build_data["extra_metadata"][str(checkout / "LICENSE")] = "LICENSE"
        build_data["extra_metadata"][str(notices)] = notices.name
        build_data["pure_python"] = False
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data["tag"] = f"py3-none-{platform}"


def build(checkout: Path, scratch: Path) -> tuple[Path, Path]:
    """Returns the engine, and a file with the licences of all that is linked into it."""
    binary, notices = scratch / "cedar-engine", scratch / "THIRD-PARTY-LICENSES"
    linker, licences = f"-s -w '-extldflags=-L{scratch}'", go_licences(checkout)
    for library, (archive, places, credit) in LIBRARIES.items():
        if found := static_library(archive, places):
            # The linker takes the archive from a folder that has no shared library beside it.
            (scratch / archive).symlink_to(found[0])
            licences[library] = credit + found[1].read_text()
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
    notices.write_text(
        "\n".join(f"===== {name} =====\n\n{text}" for name, text in licences.items())
    )
    return binary, notices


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
