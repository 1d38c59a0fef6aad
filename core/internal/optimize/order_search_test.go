package optimize

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// puzzle is an any_order of steps with random costs and size ratios, some of them tied by `after`.
type puzzle struct {
	plan        *plan.Plan
	measures    plan.Profile
	cost, ratio map[string]float64
}

func newPuzzle(t testing.TB, steps int, seed uint64, ties float64) puzzle {
	random := rand.New(rand.NewPCG(seed, 0))
	z := puzzle{measures: plan.Profile{}, cost: map[string]float64{}, ratio: map[string]float64{}}
	var members []string
	for i, size := 0, 1e6; i < steps; i++ {
		id, after := fmt.Sprint("s", i), ""
		if i > 0 && random.Float64() < ties {
			after = fmt.Sprint("s", random.IntN(i))
		}
		members = append(members, fmt.Sprintf("{step: , id: %s, after: [%s]}", id, after))
		z.cost[id], z.ratio[id] = 0.1+5*random.Float64(), 0.5+random.Float64()
		z.measures[id] = plan.Measure{Nanos: z.cost[id] * size, BytesIn: size, BytesOut: size * z.ratio[id], Selectivity: 1}
		size *= z.ratio[id]
	}
	ports := []op.Port{{Field: "x"}}
	spec := op.Spec{Name: "step", Kind: op.Map, Reads: ports, Writes: ports}
	var catalog op.Catalog
	err := catalog.Add("", op.Provider{
		Sources:   []op.Source{{Spec: op.Spec{Name: "data", Kind: op.Reader, Writes: ports}}},
		Operators: []op.Operator{{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) { return op.NewStep(spec, cfg) }}},
	})
	if err != nil {
		t.Fatal(err)
	}
	doc, err := pipeline.Parse([]byte("source: {data: }\nsteps: [{any_order: ["+strings.Join(members, ", ")+"]}]"), "")
	if err == nil {
		z.plan, err = plan.Build(doc, &catalog, op.Env{}, false)
	}
	if err != nil {
		t.Fatal(err)
	}
	return z
}

func (z puzzle) solve() []*plan.Node {
	order, _ := cheapest(z.plan, span{0, len(z.plan.Steps)}, z.measures, func(_ *plan.Node, m plan.Measure) float64 { return m.Nanos })
	return order
}

func (z puzzle) price(order []*plan.Node) (total float64) {
	size := 1.0
	for i, n := range order {
		if slices.ContainsFunc(order[i:], n.MustFollow) {
			return math.Inf(1)
		}
		total, size = total+z.cost[n.ID]*size, size*z.ratio[n.ID]
	}
	return total
}

func (z puzzle) bruteForce(order []*plan.Node, fixed int) float64 {
	best := z.price(order)
	for i := fixed; i < len(order); i++ {
		best = min(best, z.bruteForce(moved(order, i, fixed), fixed+1))
	}
	return best
}

func TestFewStepsGetTheBestOfAllOrders(t *testing.T) {
	for seed := range uint64(30) {
		z := newPuzzle(t, 6, seed, 0.4)
		if got, best := z.price(z.solve()), z.bruteForce(z.plan.Steps, 0); got > best*(1+1e-6) && got*(1-leastGain) > best {
			t.Errorf("seed %d: a cost of %v, and the best is %v", seed, got, best)
		}
	}
}

// With no ties, sorting by saving per cost is known to be best.
func TestManyStepsGetAGoodLegalOrder(t *testing.T) {
	for _, steps := range []int{12, 50} {
		z := newPuzzle(t, steps, 1, 0)
		best := slices.SortedFunc(slices.Values(z.plan.Steps), func(a, b *plan.Node) int {
			return int(1e9 * ((z.ratio[a.ID]-1)/z.cost[a.ID] - (z.ratio[b.ID]-1)/z.cost[b.ID]))
		})
		if got := z.price(z.solve()); got > z.price(best)*1.001 {
			t.Errorf("%d steps: a cost of %v, and the best is %v", steps, got, z.price(best))
		}
		if z = newPuzzle(t, steps, 2, 0.5); z.price(z.solve()) >= z.price(z.plan.Steps) {
			t.Errorf("%d steps with ties: no better than as written", steps)
		}
	}
}

func BenchmarkSearch(b *testing.B) {
	for _, steps := range []int{12, 50, 200} {
		b.Run(fmt.Sprint(steps), func(b *testing.B) {
			z := newPuzzle(b, steps, 1, 0.1)
			for b.Loop() {
				z.solve()
			}
		})
	}
}
