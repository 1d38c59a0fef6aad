#!/usr/bin/env bash
# Usage: check-system.sh [--packages] NEED...
# Fails with one message that lists every missing compiler or library and how to install it.
# With --packages it only prints the missing Debian packages.
set -euo pipefail

missing=() debian=() fedora=() elsewhere=()

has() { command -v "$1" >/dev/null; }
packaged() { missing+=("$1") debian+=("$2") fedora+=("$3"); }
unpackaged() { missing+=("$1") elsewhere+=("$2"); }

# Usage: links LIBRARY HEADER FUNCTION
links() {
	# The flags are lists of words.
	printf '#include <stdio.h>\n#include <%s>\nint main(void) { return !%s; }' "$2" "$3" |
		${CC:-cc} ${CGO_CFLAGS:-} -x c - ${CGO_LDFLAGS:-} "-l$1" -o /dev/null 2>/dev/null
}

check() {
	case $1 in
	go) has go || unpackaged "Go 1.21 or later" "Go: see https://go.dev/doc/install" ;;
	cc) [[ ${CGO_ENABLED:-} == 0 ]] || has "${CC:-cc}" ||
		packaged "a C compiler" build-essential gcc ;;
	libjpeg) [[ ${CGO_ENABLED:-} == 0 ]] || links jpeg jpeglib.h jpeg_crop_scanline ||
		packaged libjpeg-turbo libjpeg-dev libjpeg-turbo-devel ;;
	libwebp) [[ ${CGO_ENABLED:-} == 0 ]] || links webp webp/decode.h WebPDecode ||
		packaged libwebp libwebp-dev libwebp-devel ;;
	python) "${PYTHON:-python3}" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
		packaged "Python 3.11 or later with venv" python3-venv python3 ;;
	rust) has cargo || has micromamba || unpackaged Rust "Rust: see https://rustup.rs" ;;
	npm) has npm || packaged "Node.js with npm" npm nodejs-npm ;;
	clang) { has clang && has wasm-ld; } || packaged "clang with lld" "clang lld" "clang lld" ;;
	ip) PATH=$PATH:/usr/sbin has ip || packaged "the ip command" iproute2 iproute ;;
	openssl) has openssl || packaged OpenSSL openssl openssl ;;
	chromium) has chromium || has chromium-browser || packaged Chromium chromium chromium ;;
	ffmpeg) has ffmpeg || packaged FFmpeg ffmpeg ffmpeg-free ;;
	ffmpeg-headers) echo '#include <libavformat/avformat.h>' | ${CC:-cc} -I/usr/include/ffmpeg -E -x c - >/dev/null 2>&1 ||
		packaged "FFmpeg's headers for the tests" libavformat-dev libavformat-free-devel ;;
	mpi) has mpirun || packaged "Open MPI for the tests" openmpi-bin openmpi ;;
	registry) has docker-registry || has registry ||
		packaged "an OCI registry for the tests" docker-registry docker-distribution ;;
	apt) { has apt-get && [[ -e /usr/share/keyrings/debian-archive-keyring.gpg ]]; } ||
		packaged "apt with Debian's keys" "apt debian-archive-keyring" "apt debian-keyring" ;;
	micromamba) has micromamba || unpackaged micromamba "micromamba: see https://mamba.readthedocs.io" ;;
	bochs) { has bochs && has genisoimage; } || packaged "Bochs and genisoimage" "bochs bochs-term bochsbios vgabios genisoimage" "bochs genisoimage" ;;
	cpio) has cpio || packaged cpio cpio cpio ;;
	qemu-system) has qemu-system-x86_64 || packaged "QEMU for a guest" qemu-system-x86 qemu-system-x86-core ;;
	qemu-user) has qemu-aarch64 || packaged "QEMU for arm64 programs" qemu-user qemu-user ;;
	*) echo "check-system.sh: unknown need $1" >&2 && exit 2 ;;
	esac
}

if [[ ${1:-} == --packages ]]; then
	for need in "${@:2}"; do check "$need"; done
	echo "${debian[*]}"
	exit
fi

for need in "$@"; do check "$need"; done
((${#missing[@]})) || exit 0

exec >&2
printf -v names '%s, ' "${missing[@]}"
echo "Missing: ${names%, }. To install:"
if ((${#debian[@]})) && has dnf; then
	echo "  sudo dnf install ${fedora[*]}"
elif ((${#debian[@]})); then
	echo "  sudo apt-get install ${debian[*]}"
fi
for hint in "${elsewhere[@]}"; do echo "  $hint"; done
exit 1
