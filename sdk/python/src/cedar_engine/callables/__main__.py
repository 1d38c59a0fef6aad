"""The command of a saved document's callables."""

import sys

from .by_name import main

main(sys.argv[1:])
