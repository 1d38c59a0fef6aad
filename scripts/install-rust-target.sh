#!/usr/bin/env bash
# Usage: install-rust-target.sh TOOLS
# Makes sure that cargo can build for Wasm. Where rustup cannot add the target, a whole toolchain
# comes from conda-forge, and TOOLS/rust-bin, which the Makefile puts on PATH, links to it.
set -euo pipefail

tools=$1
target=wasm32-unknown-unknown
version=1.96.0 # a standard library works only with the compiler of the same version

libdir=$(rustc --print target-libdir --target $target 2>/dev/null) && [[ -d $libdir ]] && exit
command -v rustup >/dev/null && rustup target add $target && exit

if ! command -v micromamba >/dev/null; then
	echo "Missing: Rust's $target target. To install:" >&2
	echo "  rustup target add $target    (for rustup, see https://rustup.rs)" >&2
	exit 1
fi

prefix=$tools/rust-$version
micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge \
	rust=$version rust-std-$target=$version
# The prefix also holds a C toolchain, which must not shadow the system's.
mkdir -p "$tools/rust-bin"
ln -sf "$prefix"/bin/{cargo,cargo-clippy,cargo-fmt,clippy-driver,rustc,rustdoc,rustfmt} "$tools/rust-bin"
