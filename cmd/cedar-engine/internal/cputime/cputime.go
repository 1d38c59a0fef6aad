// Package cputime measures the CPU time of this process and its descendants.
package cputime

import (
	"time"

	"golang.org/x/sys/unix"
)

// Total is the user and system time used so far, by children too. Those that still run count only on Linux.
func Total() time.Duration {
	return usage(unix.RUSAGE_SELF) + usage(unix.RUSAGE_CHILDREN) + runningChildren()
}

func usage(who int) time.Duration {
	var u unix.Rusage
	if unix.Getrusage(who, &u) != nil {
		return 0
	}
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}
