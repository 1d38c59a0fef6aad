#!/usr/bin/env bash
# Usage: [PUSH_FLAGS=...] publish-plugins.sh PREFIX VERSION PROJECT...
# Builds and tests each project, and pushes it as PREFIX/FOLDER:VERSION.
set -euo pipefail

read -ra flags <<<"${PUSH_FLAGS:-}"
for project in "${@:3}"; do
	"${CEDAR_ENGINE:-cedar-engine}" plugin push "$project" "${1%/}/$(basename "$project"):$2" "${flags[@]}"
done
