#!/usr/bin/env bash
# Usage: test-cgroups.sh ENGINE TOOLS [FLAG...]
# Runs tests/cgroups on a real kernel: this machine's if systemd delegates a cgroup v2 to the user,
# and else Debian's, in a guest that has no network device. The flags go to the tests.
set -euo pipefail

engine=$1 debian=$2/cgroups-guest-1 flags=(-test.v -test.timeout=12m "${@:3}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
bin=$scratch/usr/local/bin
mkdir -p "$bin"

cp "$engine" "$bin/cedar-engine"
go test -vet=off -tags cgroups -c -o "$bin/cgroups.test" ./tests/cgroups
compile=(clang --target=wasm32 -mreference-types -mbulk-memory -nostdlib -Xlinker --no-entry wasmhost/testdata/faults.c)
"${compile[@]}" -o "$bin/faults.wasm"
# This one takes 60 MiB as it starts.
"${compile[@]}" -o "$bin/fill.wasm" \
	'-DSTART=__builtin_memset((void *)(__builtin_wasm_memory_grow(0, 60 * 16) << 16), 1, 60 << 20); for (;;) sink++'

delegated=(systemd-run --user --scope --quiet --property=Delegate=yes)
controllers=$("${delegated[@]}" sh -c 'cat "/sys/fs/cgroup$(sed -n s/^0:://p /proc/self/cgroup)/cgroup.controllers"' 2>/dev/null || true)
if [[ " $controllers" == *" cpu "*memory*pids* ]]; then
	"${delegated[@]}" "$bin/cgroups.test" "${flags[@]}" -test.skip=TestUnit
	exit
fi

scripts/check-system.sh apt qemu-system cpio
if [[ ! -e $debian/.complete ]]; then
	rm -rf "$debian"
	scripts/unpack-debian.sh "$debian/kernel" amd64 '?reverse-depends(?exact-name(linux-image-6.12-cloud-amd64))'
	scripts/unpack-debian.sh --with-dependencies "$debian/root" amd64 systemd busybox-static
	rm -r "$debian"/kernel/lib "$debian"/root/usr/{share,lib/*/gconv}
	touch "$debian/.complete"
fi

cp -a "$debian"/root/. "$scratch"
ldd "$engine" | grep -o '/[^ ]*' | xargs cp --parents --dereference --remove-destination -t "$scratch"
cp deploy/cedar-engine.service "$scratch/etc/systemd/system"
cp tests/cgroups/guest.sh "$scratch/init"
chmod -R a+rX "$scratch"
(cd "$scratch" && find . ! -name initramfs | cpio --quiet --create --format=newc --owner=0:0 >initramfs)

# Some virtual machines have a /dev/kvm that opens, but cannot run an ordinary kernel.
accelerators=(-accel tcg)
if grep -qwE 'vmx|svm' /proc/cpuinfo; then
	accelerators=(-accel kvm -accel tcg)
fi
# The kernel passes what follows -- to init.
timeout --foreground 900 qemu-system-x86_64 "${accelerators[@]}" -smp 2 -m 2G -nodefaults -nic none -display none -no-reboot \
	-kernel "$debian"/kernel/boot/vmlinuz-* -initrd "$scratch/initramfs" -serial stdio \
	-append "console=ttyS0 quiet loglevel=2 panic=-1 mitigations=off cryptomgr.notests -- ${flags[*]}" </dev/null | tee "$scratch/log"
grep -q '^The guest passed' "$scratch/log"
