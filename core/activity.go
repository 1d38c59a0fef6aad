package core

import (
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/exec"
)

// Activity is what a server shows of a loader, beside its Stats.
type Activity struct {
	// Computing is the time for which its workers have held cores of a Shared, calls in progress included.
	Computing time.Duration
	// LongCall is the name in Stats.Steps of a call that has been in progress for seconds, if there is one.
	LongCall string
	// Skipped has the keys of the first few samples that were skipped.
	Skipped []string
}

// Activity returns the figures so far. It never waits.
func (l *Loader) Activity() Activity {
	a := Activity{Skipped: l.meters.SkippedKeys()}
	if share, ok := l.cpu.(*exec.Share); ok {
		a.Computing = share.Used()
	}
	if e := l.executor.Load(); e != nil {
		a.LongCall = e.LongCall(2 * time.Second)
	}
	return a
}
