package optimize

import (
	"math/bits"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/plan"
)

const (
	// exactUpTo is the most steps for which every order is considered.
	exactUpTo = 12
	// searchWork bounds the search among more steps, as a count of steps priced. It is about 100 ms.
	searchWork = 8_000_000
	// leastGain keeps the written order where another would hardly be cheaper.
	leastGain = 0.01
)

// cheapest returns the best order of a run of steps, and the share of its work that this saves.
func cheapest(p *plan.Plan, s span, measures plan.Profile, cost func(*plan.Node, plan.Measure) float64) ([]*plan.Node, float64) {
	m := newModel(p, s, measures, cost)
	written := make([]int, len(m.nodes))
	for i := range written {
		written[i] = i
	}
	scale, placed := make([]float64, m.classes), make([]bool, len(written))
	price := func(order []int) (float64, bool) { return m.price(order, scale, placed) }
	before, _ := price(written)
	var order []int
	if len(written) <= exactUpTo {
		order = m.exact(before)
	} else {
		order = improve(written, price, searchWork/(len(written)*m.classes))
	}
	after, legal := price(order)
	if !legal || len(order) == 0 || after >= before*(1-leastGain) {
		return m.nodes, 0
	}
	nodes := make([]*plan.Node, len(order))
	for i, step := range order {
		nodes[i] = m.nodes[step]
	}
	return nodes, 1 - after/before
}

// prefix is the cheapest way found to run some set of steps and end with some types.
type prefix struct {
	schema, last int
	cost         float64
	before       *prefix
}

// exact searches all sets of steps. What a set leaves has the same size in any order, so only its
// cheapest order for each resulting type matters.
func (m *model) exact(written float64) []int {
	// Each step that jumps another costs a trifle, so that ties keep the written order.
	jump := written * 1e-9
	sets := 1 << len(m.nodes)
	best, scales := make([][]*prefix, sets), make([][]float64, sets)
	best[0], scales[0] = []*prefix{{}}, slices.Repeat([]float64{1}, m.classes)
	for set := range sets {
		if set > 0 {
			scales[set] = slices.Clone(scales[set&(set-1)])
			for class, factor := range m.factor[bits.TrailingZeros(uint(set))] {
				scales[set][class] *= factor
			}
		}
		for step := range m.nodes {
			if set&(1<<step) != 0 || slices.ContainsFunc(m.needs[step], func(need int) bool { return set&(1<<need) == 0 }) {
				continue
			}
			jumped := float64(bits.OnesCount(uint(^set & (1<<step - 1))))
			cost := float64(m.base[step]*scales[set][m.class[step]]) + float64(jump*jumped)
			for _, from := range best[set] {
				if schema := m.after(from.schema, step); schema != illegal {
					keepCheaper(&best[set|1<<step], prefix{schema, step, from.cost + cost, from})
				}
			}
		}
	}
	var winner *prefix
	for _, whole := range best[sets-1] {
		if m.ends(whole.schema) && (winner == nil || whole.cost < winner.cost) {
			winner = whole
		}
	}
	var order []int
	for ; winner != nil && winner.before != nil; winner = winner.before {
		order = append(order, winner.last)
	}
	slices.Reverse(order)
	return order
}

func keepCheaper(known *[]*prefix, candidate prefix) {
	for _, p := range *known {
		if p.schema == candidate.schema {
			if candidate.cost < p.cost {
				*p = candidate
			}
			return
		}
	}
	*known = append(*known, &candidate)
}

// improve moves runs of up to three steps to their best places, until no move helps or the tries are spent.
func improve(order []int, price func([]int) (float64, bool), tries int) []int {
	const longestRun = 3
	order = slices.Clone(order)
	best, _ := price(order)
	trial := make([]int, 0, len(order))
	for improved := true; improved; {
		improved = false
		for length := 1; length <= longestRun && !improved; length++ {
			for from := 0; from+length <= len(order); from++ {
				run, rest := slices.Clone(order[from:from+length]), slices.Concat(order[:from], order[from+length:])
				for to := 0; to <= len(rest) && tries > 0; to++ {
					tries--
					trial = append(append(append(trial[:0], rest[:to]...), run...), rest[to:]...)
					if cost, legal := price(trial); legal && cost < best*(1-1e-9) {
						best, improved = cost, true
						copy(order, trial)
					}
				}
			}
		}
	}
	return order
}
