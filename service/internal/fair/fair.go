// Package fair shares CPU among tenants' processes by weight, and holds each to its quotas.
//
// It works from outside, so it needs nothing of a tenant. A delegated cgroup leaves the work to the
// kernel. Without one, a watchdog does it with no privilege.
package fair

import (
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

var errClosed = errors.New("the tenant's process has ended")

// MaxWeight is the largest weight, which is also that of a cgroup.
const MaxWeight = 10000

// Limits cover a process and all its descendants.
type Limits struct {
	// Weight, from 1 to MaxWeight, is the tenant's claim on CPU while others want it too.
	Weight int
	// Memory is in bytes, and Tasks counts threads and processes. At 0 there is no limit.
	Memory int64
	Tasks  int
}

func (l Limits) check() error {
	if l.Weight < 1 || l.Weight > MaxWeight {
		return fmt.Errorf("a CPU weight must be from 1 to %d, not %d", MaxWeight, l.Weight)
	}
	if l.Memory < 0 || l.Tasks < 0 {
		return fmt.Errorf("a quota cannot be negative: memory is %d and tasks is %d", l.Memory, l.Tasks)
	}
	return nil
}

// Usage is the CPU time taken so far, and the bytes held now. Pages of files are left out, since the
// kernel can drop them.
type Usage struct {
	CPU    time.Duration
	Memory int64
}

// QuotaError says why a tenant's processes were ended. It holds nothing about other tenants.
type QuotaError struct {
	// Quota is "memory" or "tasks".
	Quota string
	Limit int64
}

func (e *QuotaError) Error() string {
	if e.Quota == "tasks" {
		return fmt.Sprintf("the tenant's process was ended for passing its quota of %d threads and processes; "+
			"run fewer pipelines or workers, or ask the operator for more", e.Limit)
	}
	return fmt.Sprintf("the tenant's process was ended for passing its memory quota of %s; "+
		"use smaller batches or fewer pipelines, or ask the operator for more", humanize.IBytes(uint64(e.Limit)))
}

// Share is one tenant's process under a Scheduler. It is safe for concurrent use.
type Share interface {
	// SetLimits applies at once, so a quota below what is in use ends the process.
	SetLimits(Limits) error
	// Join counts another running process as if it were a descendant.
	Join(pid int) error
	// Charge counts CPU time that was spent for the process elsewhere as its own. Call it at short intervals.
	Charge(time.Duration)
	Usage() Usage
	// Exceeded is a *QuotaError if the process was ended for a quota, and else nil.
	Exceeded() error
	// Close kills whatever is left of the process and its descendants. Usage and Exceeded still answer.
	Close()
}

// Scheduler shares this process's CPUs. It is safe for concurrent use.
type Scheduler interface {
	// Add takes charge of a running process of the same user, and of all that it starts. Processes added
	// under one name divide one weight between them, but each has its own quotas.
	Add(name string, pid int, limits Limits) (Share, error)
	// Method is "cgroups" or "watchdog".
	Method() string
	// Close kills nothing, and leaves nothing paused.
	Close()
}

// New makes a Scheduler. Cgroup is a cgroup v2 folder that is delegated to this process, or "off" for
// the watchdog, or "" for the process's own cgroup if that is delegated and else the watchdog.
// Call it before starting any child, since a cgroup that holds processes cannot be divided.
func New(cgroup string) (Scheduler, error) {
	switch cgroup {
	case "off":
	case "":
		if own := delegatedCgroup(); own != "" {
			return newCgroups(own)
		}
	default:
		return newCgroups(cgroup)
	}
	return newWatchdog()
}
