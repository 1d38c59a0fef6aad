#!/usr/bin/env bash
# Usage: install-release-compilers.sh PREFIX
# Writes PREFIX/bin/{x86_64,aarch64}-conda-linux-gnu-gcc. Each compiles for glibc 2.28, and finds only
# Debian's static libjpeg-turbo and libwebp, which are the versions that the tests run on.
set -euo pipefail

prefix=$1
if [[ $(uname -sm) != "Linux x86_64" ]]; then
	echo "The release's compilers run only on Linux on x86-64." >&2
	exit 1
fi
rm -rf "$prefix"
micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge \
	gcc_impl_linux-{64,aarch64}=14.3 sysroot_linux-{64,aarch64}=2.28
# These would make every program look for libraries in the prefix.
rm "$prefix"/lib/gcc/*/*/specs

for pair in x86_64:amd64 aarch64:arm64; do
	machine=${pair%:*} debian=$prefix/debian/${pair#*:}
	usr=$prefix/$machine-conda-linux-gnu/sysroot/usr
	"$(dirname "$0")/unpack-debian.sh" "$debian" "${pair#*:}" libjpeg62-turbo-dev libwebp-dev
	cp -r "$debian"/usr/include/{*.h,webp,"$machine"-linux-gnu/*.h} "$usr/include"
	cp "$debian/usr/lib/$machine-linux-gnu"/lib{jpeg,webp}.a "$usr/lib64"
	# The wheel's build looks for the licences beside the archives.
	mkdir -p "$usr/share/doc"
	cp -r "$debian"/usr/share/doc/* "$usr/share/doc"
done
touch "$prefix/.complete"
