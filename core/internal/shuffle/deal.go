package shuffle

import "math"

// Deal cuts each pass into runs, which take turns at its positions. A run has segments of its own, so
// whoever reads only that run's positions loads only those.
type Deal struct {
	// Runs counts as 1 if it is 0.
	Runs int64
	// Share is how many positions a run takes at each turn.
	Share int64
	// Endless says that the turns go on from pass to pass, and do not start anew.
	Endless bool
	// EvenEnd says that the runs share a pass's short last round evenly. Otherwise the first ones take it.
	EvenEnd bool
}

// turns is a Deal for one pass. Positions from short up to end are shared out evenly.
type turns struct {
	Deal
	short, end int64
}

// forPass also returns the position at which the pass starts.
func (d Deal) forPass(pass, length int64) (t turns, start int64) {
	t = turns{d, math.MaxInt64, math.MaxInt64}
	round := d.Runs * d.Share
	switch {
	case d.Runs <= 1:
	case d.Endless:
		start = pass % round * (length % round) % round
	case d.EvenEnd:
		t.short, t.end = length-length%round, length
	}
	return t, start
}

// run is the one that has a position.
func (t turns) run(position int64) int64 {
	switch {
	case position >= t.end:
		position -= t.end
	case position >= t.short:
		return (position - t.short) * t.Runs / (t.end - t.short)
	}
	return position / t.Share % t.Runs
}

// before counts a run's positions below the given one.
func (t turns) before(run, position int64) int64 {
	inTurn := func(n int64) int64 {
		round := t.Runs * t.Share
		return n/round*t.Share + min(max(n%round-run*t.Share, 0), t.Share)
	}
	if position <= t.short {
		return inTurn(position)
	}
	left := t.end - t.short
	from, to := (run*left+t.Runs-1)/t.Runs, ((run+1)*left+t.Runs-1)/t.Runs
	return t.short/t.Runs + min(max(position-t.short, from), to) - from + inTurn(max(position-t.end, 0))
}

// interleave cuts length samples into runs, for the positions from start on. Open gives the order of the
// run that has the samples from one up to another.
func (t turns) interleave(start, length int64, open func(run, from, to int64) Walk) Walk {
	if t.Runs <= 1 {
		return open(0, 0, length)
	}
	earlier, cuts := make([]int64, t.Runs), make([]int64, t.Runs+1)
	for run := range t.Runs {
		earlier[run] = t.before(run, start)
		cuts[run+1] = cuts[run] + t.before(run, start+length) - earlier[run]
	}
	walks := make([]Walk, t.Runs)
	return func(position int64) (Pick, *Window) {
		run := t.run(start + position)
		if walks[run] == nil {
			walks[run] = open(run, cuts[run], cuts[run+1])
		}
		return walks[run](t.before(run, start+position) - earlier[run])
	}
}
