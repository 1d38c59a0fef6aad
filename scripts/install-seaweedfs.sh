#!/usr/bin/env bash
# Usage: install-seaweedfs.sh VERSION PREFIX
# Writes PREFIX/bin/weed, the S3 server that tests start.
set -euo pipefail

version=$1 prefix=$2

if command -v micromamba >/dev/null; then
	micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "seaweedfs=$version"
elif weed=$(command -v weed); then
	mkdir -p "$prefix/bin" && ln -sf "$weed" "$prefix/bin/weed"
else
	echo "The S3 tests will be skipped. To run them, install micromamba, or SeaweedFS $version as \`weed\`." >&2
fi
