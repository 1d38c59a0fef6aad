package exec

import "math"

// holder names a cache: none, the local one, or that of a remote worker.
type holder uint16

const (
	nobody holder = iota
	localHolder
	holderSize = 2
)

// affinity remembers whose cache holds each sample, so that its work can go back there.
type affinity struct {
	holders []holder // by index; nil until a cache holds something
	// A worker that reconnects keeps its cache, and so its number.
	numbers map[string]holder
	homes   map[holder]*queue // of those that take work now
}

func (a *affinity) number(name string) holder {
	if _, known := a.numbers[name]; !known && len(a.numbers) < math.MaxUint16-int(localHolder) {
		a.numbers[name] = localHolder + holder(1+len(a.numbers))
	}
	return a.numbers[name]
}

// remember notes the inputs that h now holds. A source so long that this would strain the budget goes without.
func (f *fleet) remember(inputs []input, h holder) {
	for i := range inputs {
		if !inputs[i].held || inputs[i].given != nil {
			continue
		}
		if f.holders == nil {
			samples := f.program.Load().info.Len
			if samples*holderSize > f.Budget.Limit/16 || f.life.Err() != nil {
				return
			}
			f.holders = make([]holder, samples)
			f.Budget.Charge(samples * holderSize)
		}
		f.holders[inputs[i].Index] = h
	}
}

// deal queues each input of l where it is cached. It reports false, and does nothing, if that cannot matter.
func (f *fleet) deal(l lot) bool {
	if f.holders == nil || len(f.able) == 0 {
		return false
	}
	for _, in := range l.inputs {
		q := &f.run.open
		if h := f.holders[in.Index]; h == localHolder && !f.RemoteOnly {
			q = &f.run.cached
		} else if home := f.homes[h]; home != nil {
			q = home
		}
		if len(*q) == 0 || (*q)[len(*q)-1].rank != l.rank {
			*q = append(*q, lot{parcel: l.parcel, rank: l.rank})
		}
		last := &(*q)[len(*q)-1]
		last.inputs = append(last.inputs, in)
	}
	return true
}

// oldestHome is the queue of cached inputs whose first is needed soonest, or nil if all are empty.
func (f *fleet) oldestHome() (oldest *queue) {
	if f.holders == nil {
		return nil
	}
	consider := func(q *queue) {
		if len(*q) > 0 && (oldest == nil || (*q)[0].rank < (*oldest)[0].rank) {
			oldest = q
		}
	}
	consider(&f.run.cached)
	for _, p := range f.able {
		consider(&p.home)
	}
	return oldest
}
