// Package confine puts a process behind Landlock and seccomp.
//
// Both bind only the thread that asks, and the threads that it starts later. Go and its C libraries have
// threads before main runs, so Exec confines one thread and starts the program anew from it. That covers
// every thread, on every kernel that has Landlock.
package confine

import (
	"errors"
	"fmt"
)

// Policy is all that a confined process may do beyond computing and using the descriptors that it has.
type Policy struct {
	// Read and Write are files, or folders with all below them.
	Read, Write []string
	// Exact is like Read, but a path stays closed if a link is on the way to it.
	Exact []string
	// Programs lets it run what lies in Read, Exact or the system's folders, confined alike. They may listen on
	// sockets in Write, but only a process outside can connect to those.
	Programs bool
	// Lenient applies what the kernel offers, where that falls short.
	Lenient bool
	// MaxABI, if set, treats the kernel's Landlock as no newer than this version.
	MaxABI int
}

// SystemFolders hold interpreters and their libraries. Only a Policy with Programs opens them.
func SystemFolders() []string {
	return append(LibraryFolders(), "/usr/bin", "/usr/libexec", "/usr/share", "/usr/local/bin", "/bin")
}

// LibraryFolders are those of the SystemFolders that hold shared libraries.
func LibraryFolders() []string {
	return []string{"/usr/lib", "/usr/lib64", "/usr/local/lib", "/lib", "/lib64"}
}

// The versions of Landlock at which it learned to stop something. Below each, the seccomp filter refuses the
// system calls outright, which a process can bear, unless it must signal programs of its own.
const (
	abiRefer    = 2 // before it, no file can move to another folder at all
	abiTruncate = 3
	abiNetwork  = 4
	abiDevices  = 5
	abiScopes   = 6 // signals, and sockets with abstract names
	abiSockets  = 9 // sockets with paths
)

// Support is what the kernel offers.
type Support struct {
	// ABI is the version of Landlock. If it is 0, Landlock says why.
	ABI      int
	Landlock error
	// Seccomp is nil if filters work.
	Seccomp error
}

// Check says why a process, with or without programs of its own, cannot be fully confined.
func (s Support) Check(programs bool) error {
	if err := errors.Join(s.Landlock, s.Seccomp); err != nil || !programs || s.ABI >= abiScopes {
		return err
	}
	return fmt.Errorf("installed plugins need version %d of Landlock (Linux 6.12), and this kernel has %d, "+
		"which cannot keep them from signalling the server's processes", abiScopes, s.ABI)
}
