package feed

import (
	"context"
	"io"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/internal/shuffle"
	"github.com/cedar-engine/cedar-engine/core/op"
)

// mixedWindow is how many samples a mixture draws between the places that a lane can resume from.
const mixedWindow = 256

// mixture makes a lane's windows by drawing from streamed parts, each of which it reads as a lane of its own.
//
// In an exact pass, weighted parts start again when they end, until all have been read through. Parts
// with no weights are each read once.
type mixture struct {
	parts  []*streamedLane
	shares shuffle.Shares
	// phase keeps lanes from all drawing on a rare part at the same step.
	phase        int64
	exact, cycle bool
	epoch        int64

	// positions are those of the parts, after turns draws that have given read samples.
	positions   []PartPosition
	turns, read int64
	ended       []bool
	window      Slice // in the making
	err         error
}

func (f Feed) newMixture(ctx context.Context, at LaneStart) *mixture {
	m := &mixture{exact: f.Layout.StepsPerEpoch == 0, epoch: at.Epoch, phase: int64(op.Derive(0, uint64(at.ID)) >> 44)}
	weighted := slices.ContainsFunc(f.Info.Parts, func(p op.Part) bool { return p.Weight > 0 })
	m.cycle = m.exact && weighted
	var weights []float64
	var deals []shardDeal
	var first int64
	for i, p := range f.Info.Parts {
		deal := shardDeal{first: first, count: int64(p.Shards), lane: int64(at.ID), lanes: int64(f.Layout.Lanes), pass: at.Epoch, salt: int64(i) << 48}
		deal.endless, deal.shared = !m.exact || weighted, deal.count < deal.lanes
		if m.cycle {
			deal.salt += at.Epoch << 24
		}
		if !weighted {
			p.Weight = float64(max(p.Len, 1))
		}
		if p.Weight > 0 {
			weights, deals = append(weights, p.Weight), append(deals, deal)
		}
		first += deal.count
	}
	m.shares, m.positions, m.ended = shuffle.NewShares(weights), make([]PartPosition, len(deals)), make([]bool, len(deals))
	if w := at.Window; w != nil {
		m.turns, m.read = w.Dealt, w.First
		copy(m.positions, w.Parts)
		if len(w.Parts) != len(deals) {
			m.err = errDamaged
		}
	}
	at.Prefetch.Workers /= len(deals)
	for i, deal := range deals {
		at.Window = m.positions[i].Window
		m.parts = append(m.parts, &streamedLane{windows: f.newShards(ctx, deal, at), read: m.positions[i].Read})
		m.ended[i] = m.cycle && at.Window != nil && at.Window.Pass > 0
	}
	return m
}

func (m *mixture) next() (Slice, error) {
	if m.window.Window == nil {
		m.window.Window = &Window{First: m.read, Dealt: m.turns, Parts: slices.Clone(m.positions)}
	}
	for m.err == nil && len(m.window.Refs) < mixedWindow {
		if !m.draw() {
			return Slice{}, nil
		}
	}
	if len(m.window.Refs) == 0 {
		return Slice{}, m.err
	}
	window := m.window
	window.Window.Pass, m.window = window.Refs[0].Pass, Slice{}
	return window, nil
}

// draw takes the next turn. It reports false if that part's samples are still being found.
func (m *mixture) draw() bool {
	i, _ := m.shares.At(m.phase + m.turns)
	part := m.parts[i]
	refs, err := part.rest()
	switch {
	case err != nil && err != io.EOF:
		m.err = err
		return true
	case err == nil && len(refs) == 0:
		return false
	}
	if err == io.EOF || m.cycle && refs[0].Pass > 0 {
		m.ended[i] = true
		if !slices.Contains(m.ended, false) {
			m.err = io.EOF
		}
	}
	m.turns++
	if err != nil || m.err != nil {
		return true
	}
	ref := refs[0]
	if m.cycle {
		ref.Round, ref.Pass = uint64(ref.Pass), m.epoch
	}
	m.window.Refs = append(m.window.Refs, ref)
	m.window.Hold.join(part.current.Hold)
	part.read++
	m.read++
	m.positions[i] = PartPosition{part.read, part.current.Window}
	return true
}

func (m *mixture) close() {
	m.window.Hold.Release()
	for _, part := range m.parts {
		part.Close()
	}
}
