#!/usr/bin/env bash
# Usage: publish-examples.sh PROJECT...
# Builds example plugins, and pushes each to the local registry as examples/FOLDER:1.0.0,
# in place of any earlier build.
set -euo pipefail

for project in "$@"; do
	assets=()
	for file in "$project"/*.txt; do
		if [[ -f $file ]]; then assets+=(--asset "$(basename "$file" .txt)=$file"); fi
	done
	"${CEDAR_ENGINE:-cedar-engine}" plugin push --force "$project" "examples/$(basename "$project"):1.0.0" "${assets[@]}"
done
