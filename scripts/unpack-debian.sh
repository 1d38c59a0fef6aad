#!/usr/bin/env bash
# Usage: unpack-debian.sh [--with-dependencies] FOLDER ARCHITECTURE PACKAGE...
# Unpacks packages of Debian 12 into a folder. It installs nothing, and needs no privilege.
# A package may be a pattern of apt's.
set -euo pipefail

fetch=(download)
if [[ $1 == --with-dependencies ]]; then
	fetch=(install --download-only --no-install-recommends) && shift
fi
folder=$(realpath -m "$1") architecture=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
mkdir -p partial lists/partial "$folder"
key=signed-by=/usr/share/keyrings/debian-archive-keyring.gpg
cat >sources.list <<SOURCES
deb [$key] http://deb.debian.org/debian bookworm main
deb [$key] http://deb.debian.org/debian-security bookworm-security main
SOURCES
options=(-qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" -o APT::Sandbox::User="$(id -un)"
	-o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=- -o Dir::State::Lists="$PWD/lists"
	-o Dir::State::Status=/dev/null -o Dir::Cache="$PWD" -o Dir::Cache::Archives="$PWD" -o Debug::NoLocking=true -o Acquire::Languages=none)
apt-get "${options[@]}" update
apt-get "${options[@]}" "${fetch[@]}" "${@:3}"
for package in ./*.deb; do
	dpkg-deb --extract "$package" "$folder"
done
