"""The command line of the engine that this package carries."""

import os
import sys

from ._platform import binary
from .errors import EngineError


def main() -> None:
    os.environ.setdefault("CEDAR_PYTHON", sys.executable)  # for Python plugins from a registry
    try:
        os.execv(binary(), ["cedar-engine", *sys.argv[1:]])
    except EngineError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
