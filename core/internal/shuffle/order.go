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
	// Weights, if set, make the shuffle of the data draw with replacement. They already leave out what a take before it does.
	Weights *Weights
	// Deal has several runs only if the order CanDeal.
	Deal Deal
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

// Walk gives the sample at each position of a pass, and its window if it has one. It is for one
// goroutine, and is fastest if positions rise.
type Walk func(position int64) (Pick, *Window)

// sequence is a pass's samples after some of the steps.
type sequence struct {
	length int64
	open   func(round) Walk
}

// round is one use of a sequence, whose first sample stands at the position start of the turns.
type round struct {
	pass   int64
	number uint64
	turns  turns
	start  int64
}

// Len is the number of samples in one pass.
func (o Order) Len() int64 { return o.sequence().length }

// Pass returns the Walk of one pass.
func (o Order) Pass(pass int64) Walk {
	s := o.sequence()
	turns, start := o.Deal.forPass(pass, s.length)
	return s.open(round{pass: pass, turns: turns, start: start})
}

// Unshuffled is o without its shuffles.
func (o Order) Unshuffled() Order {
	o.Steps, o.Deal, o.Weights = slices.DeleteFunc(slices.Clone(o.Steps), Step.shuffles), Deal{}, nil
	return o
}

// Shuffles reports whether any step does.
func (o Order) Shuffles() bool { return slices.ContainsFunc(o.Steps, Step.shuffles) }

// CanDeal reports whether the order permutes segments, and leaves them together.
func (o Order) CanDeal() bool {
	_, key, rest := o.arrange()
	return o.hasSegments() && key != nil && !slices.ContainsFunc(rest, Step.shuffles)
}

// hasSegments reports whether a shuffle must keep some samples together.
func (o Order) hasSegments() bool {
	return slices.ContainsFunc(o.Info.Segments, func(e op.Extent) bool { return !e.Scatter })
}

// Overlap is for how many positions a window may still be used once the next has begun.
func (o Order) Overlap() int64 {
	if len(o.Info.Parts) == 0 || !o.Shuffles() {
		return 0
	}
	return (mixWindow + o.Deal.Share) * max(o.Deal.Runs, 1)
}

// arrange sorts the steps into a take and a shuffle of the data itself, and the rest. Only the data's own
// order has segments to respect, so a shuffle moves ahead of repeats. Each repeat is shuffled anew all the same.
func (o Order) arrange() (take int64, key *uint64, rest []Step) {
	take, rest = o.Info.Len, slices.Clone(o.Steps)
	for len(o.Info.Parts) == 0 && len(rest) > 0 && rest[0].Take > 0 {
		take, rest = min(take, rest[0].Take), rest[1:]
	}
	for i := 0; i < len(rest) && rest[i].Take == 0; i++ {
		if rest[i].shuffles() {
			key, rest = new(rest[i].Key), slices.Delete(rest, i, i+1)
			i--
		}
	}
	return take, key, rest
}

func (o Order) sequence() (s sequence) {
	take, key, rest := o.arrange()
	switch {
	case o.Weights != nil:
		s = o.drawn(*key)
	case len(o.Info.Parts) > 0:
		s = o.mixture(key)
	default:
		s = o.single(take, key)
	}
	for _, step := range rest {
		s = s.then(step)
	}
	return s
}

func (o Order) single(take int64, key *uint64) sequence {
	all := o.span(0, o.Info.Len, key != nil)
	all.truncate(take)
	return sequence{all.length(), func(r round) Walk {
		if key == nil {
			return all.order(nil, r.number)
		}
		roundKey := keyOf(*key, r.pass, r.number)
		if r.turns.Runs <= 1 {
			return all.order(&roundKey, r.number)
		}
		return r.turns.interleave(r.start, all.length(), func(run, from, to int64) Walk { return all.run(roundKey, r.number, run, from, to) })
	}}
}

func (s sequence) then(step Step) sequence {
	switch {
	case s.length == 0:
		return s
	case step.Take > 0:
		return sequence{min(s.length, step.Take), s.open}
	case step.Repeat > 0:
		return s.repeat(step.Repeat)
	}
	return sequence{s.length, func(r round) Walk {
		walk, p := s.open(r), newPermutation(s.length, keyOf(step.Key, r.pass, r.number))
		return func(position int64) (Pick, *Window) {
			pick, _ := walk(p.at(position))
			return pick, nil
		}
	}}
}

func (s sequence) repeat(times int64) sequence {
	length := int64(Forever)
	if times < Forever/s.length {
		length = times * s.length
	}
	return sequence{length, func(r round) Walk {
		var rounds recent
		return func(position int64) (Pick, *Window) {
			n := position / s.length
			open := func() Walk { return s.open(round{r.pass, nested(r.number, n), r.turns, r.start + n*s.length}) }
			return rounds.get(n, open)(position % s.length)
		}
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

// recent keeps the walks of two neighbouring rounds, which can take a table of segments to make.
type recent [2]struct {
	n    int64
	walk Walk
}

func (r *recent) get(n int64, open func() Walk) Walk {
	entry := &r[n%2]
	if entry.walk == nil || entry.n != n {
		entry.n, entry.walk = n, open()
	}
	return entry.walk
}
