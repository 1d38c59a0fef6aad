package exec

import "time"

const (
	// A call is never taken for lost sooner than this.
	leastDeadline = 500 * time.Millisecond
	// Local workers leave later batches for one that would otherwise take this long, and this many times as
	// long as they need. Shorter delays cost no throughput, since the window covers them.
	longHoldUp, holdUpFactor = 250 * time.Millisecond, 4
)

// hedge takes work back from workers that seem frozen or cut off, and, while the trainer waits, from
// those that local workers would beat to the oldest batch.
func (f *fleet) hedge(now time.Time) {
	if len(f.flights) == 0 {
		return
	}
	eager, idle, oldest := f.run.waiting && !f.RemoteOnly, f.run.idle(), f.run.ranked
	for t := range f.flights {
		oldest = min(oldest, t.rank)
	}
	var backlog time.Duration // of the local workers
	for t := range f.flights {
		if t.left.IsZero() {
			continue
		}
		out, samples := now.Sub(t.left), len(t.inputs)
		local := backlog + time.Duration(f.controller.Cost()*float64(samples)/float64(min(f.Workers, samples)))
		if out > max(leastDeadline, 2*t.pace.Patience()) {
			f.giveUp(t, out)
		} else if eager && t.rank == oldest && t.loses(out, local, idle) {
			backlog = local
			f.revoke(t, true)
		}
	}
}

// loses reports whether a call that has been out for a time should yield to local work of that length.
// One that is late is taken to be as much later again.
func (t *flight) loses(out, local time.Duration, idle bool) bool {
	remaining := t.pace.Expected() - out
	if idle {
		return remaining.Abs() > local
	}
	return remaining > max(longHoldUp, holdUpFactor*local) || out > t.pace.Patience()+local
}

// giveUp hands a call's inputs to others. Its worker gets no more until the call has ended.
func (f *fleet) giveUp(t *flight, out time.Duration) {
	if t.overdue, t.remote.overdue = true, t.remote.overdue+1; t.remote.overdue == 1 {
		f.Log.Warn("a remote worker does not answer, so its work runs elsewhere", "worker", t.remote.peer.Name(), "for", out.Round(time.Millisecond))
	}
	f.revoke(t, false)
}
