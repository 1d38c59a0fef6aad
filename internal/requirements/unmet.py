"""Prints, as JSON, the requirements among its arguments that this interpreter does not meet."""

import sys

# Under -c the working directory comes first, where the plugin would not look.
sys.path[:] = [folder for folder in sys.path if folder]

import json  # noqa: E402
import re  # noqa: E402
from contextlib import suppress  # noqa: E402
from importlib import import_module, metadata  # noqa: E402
from typing import Any  # noqa: E402


def parse(text: str) -> Any:
    """Gives None if the interpreter has no library that compares versions."""
    for library in ("packaging", "pip._vendor.packaging"):
        with suppress(ImportError):
            return import_module(f"{library}.requirements").Requirement(text)
    return None


def fault(text: str) -> str | None:
    parsed = parse(text)
    if ";" in text and not (parsed and parsed.marker.evaluate()):
        return None
    try:
        version = metadata.version(re.split(r"[^\w.-]", text)[0])
    except metadata.PackageNotFoundError:
        return "not installed"
    if parsed and not parsed.specifier.contains(version, prereleases=True):
        return f"{version} is installed"
    return None


try:
    unmet = [{"requirement": t, "found": found} for t in sys.argv[1:] if (found := fault(t))]
except ValueError as error:
    sys.exit(str(error))
sys.stdout.write("\n" + json.dumps(unmet))
