package shuffle

import (
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// Forever is the length of a pass that repeats without end.
const Forever = 1 << 40

// Order describes the passes over a dataset.
type Order struct {
	Info  op.DatasetInfo
	Keep  *Subset // nil keeps all
	Steps []Step
	// Ahead, if set, learns of each window of blocks as it is entered, and of the one after it.
	Ahead op.Anticipator
}

// Step is a take or a repeat of that many, or else a shuffle under Key.
type Step struct {
	Take, Repeat int64
	Key          uint64
}

func (s Step) shuffles() bool { return s.Take == 0 && s.Repeat == 0 }

// Pick is the sample at one position. Round tells its uses within a pass apart, and is 0 for the first.
type Pick struct {
	Index int64
	Round uint64
}

// sequence is a pass's samples after some of the steps.
type sequence struct {
	length int64
	open   func(pass int64, round uint64) func(position int64) Pick
}

// Len is the number of samples in one pass.
func (o Order) Len() int64 { return o.sequence().length }

// Pass returns the sample at each position of a pass. The function is for one goroutine.
func (o Order) Pass(pass int64) func(position int64) Pick {
	at := o.sequence().open(pass, 0)
	if o.Keep == nil {
		return at
	}
	return func(position int64) Pick {
		pick := at(position)
		pick.Index = o.Keep.at(pick.Index)
		return pick
	}
}

// Unshuffled is o without its shuffles.
func (o Order) Unshuffled() Order {
	o.Steps = slices.DeleteFunc(slices.Clone(o.Steps), Step.shuffles)
	return o
}

func (o Order) sequence() sequence {
	steps, all := slices.Clone(o.Steps), o.span(0, o.Info.Len)
	for len(o.Info.Parts) == 0 && len(steps) > 0 && steps[0].Take > 0 {
		all, steps = all.first(steps[0].Take), steps[1:]
	}
	// Only the data's own order has blocks to respect, so a shuffle moves ahead of repeats. Each
	// repeat is shuffled anew all the same.
	var key *uint64
	for i := 0; i < len(steps) && steps[i].Take == 0; i++ {
		if steps[i].shuffles() {
			key, steps = new(steps[i].Key), slices.Delete(steps, i, i+1)
			i--
		}
	}
	s := sequence{all.length(), func(pass int64, round uint64) func(int64) Pick {
		at := all.order(key, pass, round, o.announce)
		return func(position int64) Pick { return Pick{at(position), round} }
	}}
	if len(o.Info.Parts) > 0 {
		s = o.mixture(key)
	}
	for _, step := range steps {
		s = s.then(step)
	}
	return s
}

func (s sequence) then(step Step) sequence {
	switch {
	case s.length == 0:
		return s
	case step.Take > 0:
		return sequence{min(s.length, step.Take), s.open}
	case step.Repeat > 0:
		length := int64(Forever)
		if step.Repeat < Forever/s.length {
			length = step.Repeat * s.length
		}
		return sequence{length, func(pass int64, round uint64) func(int64) Pick {
			var rounds recent[Pick]
			return func(position int64) Pick {
				n := position / s.length
				return rounds.get(n, func() func(int64) Pick { return s.open(pass, nested(round, n)) })(position % s.length)
			}
		}}
	}
	return sequence{s.length, func(pass int64, round uint64) func(int64) Pick {
		at, key := s.open(pass, round), keyOf(step.Key, pass, round)
		return func(position int64) Pick { return at(permute(position, s.length, key)) }
	}}
}

// nested numbers the n-th round inside another.
func nested(round uint64, n int64) uint64 {
	if n == 0 {
		return round
	}
	return op.Derive(round, uint64(n))
}

func keyOf(key uint64, pass int64, round uint64) uint64 {
	if key = op.Derive(key, uint64(pass)); round != 0 {
		key = op.Derive(key, round)
	}
	return key
}

// recent keeps the orders of two neighbouring rounds, which can take a table of blocks to make.
type recent[T any] [2]struct {
	n  int64
	at func(int64) T
}

func (r *recent[T]) get(n int64, open func() func(int64) T) func(int64) T {
	entry := &r[n%2]
	if entry.at == nil || entry.n != n {
		entry.n, entry.at = n, open()
	}
	return entry.at
}

// Split reports whether each of n samples is among a seeded choice of count of them.
func Split(n, count int64, seed uint64) func(index int64) bool {
	return func(index int64) bool { return permute(index, n, seed) < count }
}
