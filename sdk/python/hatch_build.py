"""Builds the engine from this checkout and puts it in the wheel."""

from __future__ import annotations

import os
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
GO = "Go 1.21 or later"
COMPILER = "a C compiler"
JPEG = "libjpeg-turbo with its headers"
PACKAGES = {
    "sudo apt-get install": {GO: "golang-go", COMPILER: "gcc", JPEG: "libjpeg-dev"},
    "sudo dnf install": {GO: "golang", COMPILER: "gcc", JPEG: "libjpeg-turbo-devel"},
    "conda install -c conda-forge": {GO: "go", COMPILER: "c-compiler", JPEG: "libjpeg-turbo"},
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
        self.scratch = tempfile.TemporaryDirectory()
        binary = os.path.join(self.scratch.name, "cedar-engine")
        command = ["go", "build", "-buildvcs=false", "-trimpath", "-ldflags=-s -w", "-o", binary]
        environment = {**os.environ, "CGO_ENABLED": "1"}
        if subprocess.call([*command, "./cmd/cedar-engine"], cwd=checkout, env=environment):
            raise SystemExit("error: the engine did not build; Go's message is above")
        build_data["force_include"][binary] = "cedar_engine/bin/cedar-engine"
        build_data["pure_python"] = False
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data["tag"] = f"py3-none-{platform}"


def missing_tools() -> list[str]:
    missing = [] if shutil.which("go") else [GO]
    compiler = os.environ.get("CC", "").split() or ["gcc" if shutil.which("gcc") else "cc"]
    if not shutil.which(compiler[0]):
        return [*missing, COMPILER, JPEG]
    flags = [os.environ.get(name, "") for name in ("CGO_CPPFLAGS", "CGO_CFLAGS")]
    probe = [*compiler, *" ".join(flags).split(), "-E", "-x", "c", "-"]
    if subprocess.run(probe, input=JPEG_PROBE, text=True, capture_output=True).returncode:
        missing.append(JPEG)
    return missing


def advice(missing: list[str]) -> str:
    lines = [f"error: building cedar-engine needs {' and '.join(missing)}. Run one of these:"]
    for command, names in PACKAGES.items():
        lines.append(f"  {command} {' '.join(names[tool] for tool in missing)}")
    return "\n".join(lines)
