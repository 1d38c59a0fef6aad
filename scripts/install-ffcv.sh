#!/usr/bin/env bash
# Usage: install-ffcv.sh PREFIX
# Builds FFCV for the benchmarks, into PREFIX/python, against an OpenCV of its own in PREFIX/lib.
# It uses the torch and NumPy of the python on PATH, whose packages stay as they are.
set -euo pipefail

prefix=$1

if ! command -v micromamba >/dev/null; then
	echo "FFCV will not be measured. To include it, install micromamba." >&2
	exit
fi

micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge \
	'libopencv=4.*=headless*' libjpeg-turbo pkg-config
PKG_CONFIG=$prefix/bin/pkg-config PKG_CONFIG_PATH=$prefix/lib/pkgconfig PATH=$PATH:$prefix/bin \
	LDFLAGS="-Wl,-rpath,$prefix/lib" \
	uv pip install --system-certs --python "$(command -v python)" --no-cache --no-deps --target "$prefix/python.partial" \
	ffcv==1.0.2 numba==0.68.1 llvmlite==0.50.0 assertpy==2.37.0 fastargs==1.2.0 terminaltables==3.1.10 pytorch-pfn-extras==0.9.0
mv "$prefix/python.partial" "$prefix/python"
