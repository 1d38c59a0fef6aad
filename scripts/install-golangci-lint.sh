#!/usr/bin/env bash
# Usage: install-golangci-lint.sh VERSION PREFIX
# Writes PREFIX/bin/golangci-lint. conda-forge's build takes seconds, and building it takes minutes.
set -euo pipefail

version=$1 prefix=$2

if command -v micromamba >/dev/null; then
	# Without --no-deps it would bring a second Go toolchain.
	micromamba create --yes --quiet --no-deps --prefix "$prefix" --channel conda-forge \
		"golangci-lint=$version" && exit
fi
GOBIN=$prefix/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
