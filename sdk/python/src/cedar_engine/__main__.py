"""The command line of the engine that this package carries."""

import os
import sys

from ._engine import binary


def main() -> None:
    os.environ.setdefault("CEDAR_PYTHON", sys.executable)  # for Python plugins from a registry
    os.execv(binary(), ["cedar-engine", *sys.argv[1:]])


if __name__ == "__main__":
    main()
