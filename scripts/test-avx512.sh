#!/usr/bin/env bash
# Usage: test-avx512.sh TOOLS
# Runs the tests of the AVX-512 kernels on an Ice Lake CPU that Bochs emulates, for machines that have no AVX-512.
set -euo pipefail

debian=$1/avx512-guest-1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch"/{root,disc}

scripts/check-system.sh apt bochs cpio
if [[ ! -e $debian/.complete ]]; then
	rm -rf "$debian"
	scripts/unpack-debian.sh "$debian" amd64 '?reverse-depends(?exact-name(linux-image-6.12-cloud-amd64))' isolinux syslinux-common
	rm -rf "$debian"/{lib,usr/lib}/modules
	touch "$debian/.complete"
fi

# The tests are the guest's only process. When they end, its kernel panics and resets the CPU, at which Bochs stops.
go test -vet=off -c -ldflags=-extldflags=-static -o "$scratch/root/init" ./plugins/builtin/internal/pixel
cp "$debian"/boot/vmlinuz-* "$scratch/disc/linux"
cp "$debian"/usr/lib/{ISOLINUX/isolinux.bin,syslinux/modules/bios/ldlinux.c32} "$scratch/disc"
cd "$scratch"
(cd root && echo init | cpio --quiet --create --format=newc >../disc/initrd)
# Bochs 2.7 misstates the sizes of saved registers with some features, and Linux would then turn AVX off. It also breaks
# the AVX-512 code of Go's garbage collector, which needs popcnt.
cat >disc/isolinux.cfg <<-END
	default linux initrd=initrd console=ttyS0,115200 quiet panic=-1 reboot=t mitigations=off cryptomgr.notests nosmp nopku clearcpuid=xsaves,xsavec,fsrm GODEBUG=cpu.popcnt=off -- -test.v -test.run=Horizontal|Vertical
END
genisoimage -quiet -o disc.iso -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table disc
cat >bochsrc <<-END
	cpu: model=corei7_icelake_u, ips=100000000, reset_on_triple_fault=0
	megs: 256
	ata0-master: type=cdrom, path=disc.iso, status=inserted
	boot: cdrom
	com1: enabled=1, mode=file, dev=console
	display_library: term
	speaker: enabled=0
	sound: driver=dummy
	panic: action=fatal
	log: bochs.log
END
# Debian's build starts in its debugger.
printf 'continue\nquit\n' >commands
TERM=dumb timeout --foreground --signal=KILL 900 bochs -f bochsrc -rc commands </dev/null >screen 2>&1 || true
sed '/Kernel panic/,$d' console || tail screen bochs.log
grep -q 'instructions are "AVX-512"' console && grep -q '^PASS' console
