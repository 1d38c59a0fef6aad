// Package lanes picks the vector instructions that the image kernels use. Its header lets a kernel be
// written once for all of them.
package lanes

import (
	_ "embed" // for the header
	"iter"
	"runtime"

	"golang.org/x/sys/cpu"
)

// Set is a set of vector instructions.
type Set string

// The sets. With None, plain Go does the work.
const (
	None   Set = ""
	NEON   Set = "NEON"
	AVX2   Set = "AVX2"
	AVX512 Set = "AVX-512"
)

// InUse is the widest set that this CPU offers, unless a test has changed it.
var InUse = offered()[0]

// Go compiles a package again when one that it imports has changed, but knows of no header outside its own folder.
//
//go:embed lanes.h
var header string //nolint:unused // See above.

func offered() []Set {
	x86 := cpu.X86
	switch {
	case runtime.GOARCH == "arm64":
		return []Set{NEON, None}
	// The CPUs before Ice Lake, which lack VBMI2, slow their clock for AVX-512, and so all other work.
	case x86.HasAVX512VBMI2 && x86.HasAVX512VBMI && x86.HasAVX512VNNI && x86.HasAVX512BW && x86.HasAVX512DQ && x86.HasAVX512VL:
		return []Set{AVX512, AVX2, None}
	case x86.HasAVX2:
		return []Set{AVX2, None}
	}
	return []Set{None}
}

// Each is for tests. It puts each set that this CPU offers in use, and None last.
func Each() iter.Seq[Set] {
	return func(yield func(Set) bool) {
		defer func(widest Set) { InUse = widest }(InUse)
		for _, InUse = range offered() {
			if !yield(InUse) {
				return
			}
		}
	}
}
