//go:build !linux

package cputime

import "time"

func runningChildren() time.Duration { return 0 }
