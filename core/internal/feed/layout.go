package feed

import "github.com/cedar-engine/cedar-engine/core/internal/shuffle"

// Layout is how an epoch's samples are dealt to ranks and batches.
type Layout struct {
	Samples int64 // in one pass over the data
	// Unsized says that nothing is known of that number, and Samples is only a guess.
	Unsized     bool
	Size        int // of one rank's batch
	Rank, World int
	DropLast    bool
	Pad         bool
	// LeastPadding pads an epoch's last batch only to the largest part that a rank gets of it.
	LeastPadding bool
	// Uneven lets ranks take different numbers of steps.
	Uneven bool
	// StepsPerEpoch, if set, cuts epochs from an endless series of passes.
	StepsPerEpoch int64
	// Lanes is 0 while steps are one-to-one.
	Lanes int
	Runs  Runs
}

// GlobalBatch is the number of samples that all ranks take in one step.
func (l Layout) GlobalBatch() int64 { return int64(l.Size) * int64(l.World) }

// Batches is the number of this rank's batches in an epoch, where that is known.
func (l Layout) Batches() (int64, bool) {
	if l.StepsPerEpoch > 0 {
		return l.StepsPerEpoch, true
	}
	if l.Lanes > 0 {
		return 0, false
	}
	full := l.Samples / l.GlobalBatch()
	if l.DropLast || l.Samples%l.GlobalBatch() == 0 {
		return full, true
	}
	if start, end := l.Slice(0, full); l.Uneven && start == end {
		return full, true
	}
	return full + 1, true
}

// Slice is the range of positions in one of this rank's batches. Positions count on from pass to
// pass, so that position / Samples is the pass.
func (l Layout) Slice(epoch, batch int64) (start, end int64) {
	rank, world, size := int64(l.Rank), int64(l.World), int64(l.Size)
	if l.StepsPerEpoch > 0 {
		start = (epoch*l.StepsPerEpoch+batch)*l.GlobalBatch() + rank*size
		return start, start + size
	}
	first := epoch*l.Samples + batch*l.GlobalBatch()
	left := min(l.Samples-batch*l.GlobalBatch(), l.GlobalBatch())
	if !l.sharesEnd() {
		return first + min(rank*size, left), first + min((rank+1)*size, left)
	}
	return first + (rank*left+world-1)/world, first + ((rank+1)*left+world-1)/world
}

// sharesEnd reports whether a short last batch is shared out evenly, so that few ranks get none of it.
func (l Layout) sharesEnd() bool { return !l.Pad || l.LeastPadding }

// PaddedSize is the number of rows that a batch is padded to.
func (l Layout) PaddedSize(batch int64) int {
	if !l.LeastPadding || l.StepsPerEpoch > 0 || l.Lanes > 0 {
		return l.Size
	}
	left := l.Samples - batch*l.GlobalBatch()
	return int(min((left+int64(l.World)-1)/int64(l.World), int64(l.Size)))
}

// OwnLanes is the range of lanes that this rank runs.
func (l Layout) OwnLanes() (first, end int) {
	each := l.Lanes / l.World
	return l.Rank * each, (l.Rank + 1) * each
}

// Planned is the number of samples that this rank sets out to read in an epoch, as far as that is known at a batch.
func (l Layout) Planned(batch int64) int64 {
	batches, known := l.Batches()
	if !known && l.Unsized {
		return max(l.Samples, (batch+1)*int64(l.Size))
	} else if !known {
		return (l.Samples + int64(l.World) - 1) / int64(l.World)
	}
	if batches == 0 {
		return 0
	}
	start, end := l.Slice(0, batches-1)
	return (batches-1)*int64(l.Size) + end - start
}

// Runs is how a job has dealt its segments. It is chosen at the first start, and checkpoints keep it.
type Runs struct {
	// Count is 0 while it has not been chosen.
	Count int `json:"runs"`
	// EvenEnd is as in shuffle.Deal.
	EvenEnd bool `json:"runs_even_end,omitempty"`
}

// Fit returns r if its runs can take turns in this layout. Otherwise each rank, or each lane, gets a run of its own.
func (l Layout) Fit(r Runs) Runs {
	switch {
	case r.Count == 1:
		return r
	case l.Lanes > 0:
		return Runs{Count: l.Lanes}
	case r.Count > 1 && l.GlobalBatch()%int64(r.Count) == 0:
		return r
	}
	return Runs{Count: l.World, EvenEnd: l.World > 1 && l.sharesEnd() && l.StepsPerEpoch == 0 && !l.DropLast}
}

// Deal interleaves the runs as this layout reads positions.
func (l Layout) Deal() shuffle.Deal {
	if l.Runs.Count <= 1 {
		return shuffle.Deal{}
	}
	d := shuffle.Deal{Runs: int64(l.Runs.Count), Share: 1, Endless: l.StepsPerEpoch > 0, EvenEnd: l.Runs.EvenEnd}
	if l.Lanes == 0 {
		d.Share = l.GlobalBatch() / d.Runs
	}
	return d
}
