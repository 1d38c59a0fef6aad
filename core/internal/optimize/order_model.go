package optimize

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// model prices the orders of a run of steps. A step's cost is in proportion to its input, and each
// step before it scales that input by the ratio that it was measured to have.
//
// Products are converted before they are added, which keeps a CPU from fusing the two and choosing
// another order than its neighbour does.
type model struct {
	plan  *plan.Plan
	nodes []*plan.Node
	// base is a step's cost if it ran first. Steps that read the same fields share a class, and
	// factor says by how much a step scales the cost of each class behind it.
	base    []float64
	class   []int
	classes int
	factor  [][]float64
	needs   [][]int // the steps that must come before each

	// Types are numbered as they are met. The run starts from number 0, and must end like goal.
	schemas []record.Schema
	numbers map[string]int
	next    [][]int
	goal    record.Schema
}

// Values of model.next other than a type's number.
const (
	illegal = -1
	untried = -2
)

func newModel(p *plan.Plan, s span, measures plan.Profile, cost func(*plan.Node, plan.Measure) float64) *model {
	nodes := p.Steps[s.start:s.end]
	m := &model{plan: p, nodes: nodes, numbers: map[string]int{}, goal: nodes[len(nodes)-1].Step.Out}
	m.number(nodes[0].In)
	var readers []*plan.Node // the first of each class
	for _, n := range nodes {
		class := slices.IndexFunc(readers, func(r *plan.Node) bool {
			return r.Step.Opaque == n.Step.Opaque && slices.Equal(r.Step.Reads, n.Step.Reads)
		})
		if class < 0 {
			class, readers = len(readers), append(readers, n)
		}
		m.class = append(m.class, class)
	}
	m.classes = len(readers)
	grown := slices.Repeat([]float64{1}, m.classes) // by the steps written so far
	for i, n := range nodes {
		measure, measured := measures[n.ID]
		m.base = append(m.base, cost(n, measure)/grown[m.class[i]])
		factor := slices.Repeat([]float64{1}, m.classes)
		for class, reader := range readers {
			if measure.BytesIn > 0 && measure.BytesOut > 0 && feeds(n, reader) {
				factor[class] = measure.BytesOut / measure.BytesIn
				grown[class] *= factor[class]
			}
			if measured && !n.OneToOne() {
				factor[class] *= measure.Selectivity
			}
		}
		m.factor, m.needs = append(m.factor, factor), append(m.needs, needs(nodes, i))
	}
	return m
}

func feeds(writer, reader *plan.Node) bool {
	return writer.OneToOne() && (writer.Step.Opaque || reader.Step.Opaque || overlap(writer.Step.Writes, reader.Step.Reads))
}

// needs lists the steps that step i cannot pass: those of its `after`, and those where one of the
// two makes or decodes a field that the other uses. Types alone miss that beside opaque steps.
func needs(nodes []*plan.Node, i int) []int {
	var before []int
	for j, earlier := range nodes[:i] {
		if nodes[i].MustFollow(earlier) || remakes(earlier, nodes[i]) || remakes(nodes[i], earlier) {
			before = append(before, j)
		}
	}
	return before
}

func remakes(writer, other *plan.Node) bool {
	return decidesPresence(writer, other.Step.Optional) || slices.ContainsFunc(writer.Step.Writes, func(field string) bool {
		before, _ := writer.In.Lookup(field)
		was, now := before.Kind, writer.Step.Out.Fields[field].Kind
		edits := slices.Contains(writer.Step.Reads, field) && (was == now || (was == record.Null && needsTensor(writer)))
		return !edits && (other.Step.Opaque || touches(other.Step.Reads, field) || touches(other.Step.Writes, field))
	})
}

func needsTensor(n *plan.Node) bool {
	reads := n.Operator.Spec.Reads
	return len(reads) == 0 || reads[0].Kind == record.Tensor
}

func (m *model) number(s record.Schema) int {
	text, err := json.Marshal(s)
	if err != nil {
		text = fmt.Append(nil, s)
	}
	n, known := m.numbers[string(text)]
	if !known {
		n = len(m.schemas)
		m.numbers[string(text)], m.schemas = n, append(m.schemas, s)
		m.next = append(m.next, slices.Repeat([]int{untried}, len(m.nodes)))
	}
	return n
}

// after is the number of the types that a step leaves when it takes others, or illegal.
func (m *model) after(schema, step int) int {
	if m.next[schema][step] == untried {
		result := illegal
		if bound, err := m.plan.Try(m.nodes[step], m.schemas[schema]); err == nil {
			result = m.number(bound.Out)
		}
		m.next[schema][step] = result
	}
	return m.next[schema][step]
}

// ends reports whether a run may end with these types. Behind an opaque step less is known, which is no conflict.
func (m *model) ends(schema int) bool {
	s := m.schemas[schema]
	if !s.Open {
		return s.Equal(m.goal)
	}
	return !slices.ContainsFunc(s.Names(), func(field string) bool { return s.Fields[field].Conflicts(m.goal.Fields[field]) })
}

// price is the cost of a whole order, and whether that is legal. Scratch has room for the classes.
func (m *model) price(order []int, scale []float64, placed []bool) (total float64, legal bool) {
	for class := range scale {
		scale[class] = 1
	}
	clear(placed)
	schema := 0
	for _, step := range order {
		for _, need := range m.needs[step] {
			if !placed[need] {
				return 0, false
			}
		}
		if schema = m.after(schema, step); schema == illegal {
			return 0, false
		}
		placed[step] = true
		total += float64(m.base[step] * scale[m.class[step]])
		for class, factor := range m.factor[step] {
			scale[class] *= factor
		}
	}
	return total, m.ends(schema)
}
