#!/usr/bin/env bash
# Usage: timed.sh NAME COMMAND...
# Runs the command, and adds a line with its times to build/times.txt, which `make test` prints.
set -uo pipefail

mkdir -p build
TIMEFORMAT=$(printf '%-12s %%0R s, with %%0U + %%0S s of CPU' "$1")
{ time "${@:2}" 2>&3; } 3>&2 2>>build/times.txt
