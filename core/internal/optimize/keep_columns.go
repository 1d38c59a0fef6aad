package optimize

import (
	"slices"

	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// widestRow bounds the tensors that stay in columns, in bytes. A task on columns holds several whole batches.
const widestRow = 16 << 10

// KeepColumns gathers each batch column by column from a table's segments, if every step can work on columns.
type KeepColumns struct {
	// Unable, if set, is why this run needs samples.
	Unable string
}

// Name implements plan.Rule.
func (KeepColumns) Name() string { return "keep_columns" }

// Apply implements plan.Rule.
func (r KeepColumns) Apply(p *plan.Plan, _ plan.Facts) (plan.Decision, error) {
	source := p.Source.Info.Schema.Leaves()
	switch {
	case !p.Source.Info.Columnar && !p.Source.Info.Gathered:
		return plan.Decision{}, nil
	case r.Unable != "":
		return declined("%s", r.Unable)
	case p.Batch.Size == 0:
		return declined("there is no batch step")
	case source.Open:
		return declined("the sources differ in their fields")
	}
	for _, n := range p.Steps {
		if n.Step.Columns == nil || readsStruct(n) {
			return declined("%s works on single samples", n.ID)
		}
	}
	for _, name := range source.Names() {
		t := source.Fields[name].NotNull()
		if size, fixed := t.Size(); fixed && p.Source.Info.Gathered && size <= widestRow {
			continue
		}
		if p.Source.Wants(name) && !isFlat(t) {
			return declined("field %q is not a number, a text or a list of numbers", name)
		}
	}
	out := p.Batch.Columns(p.SampleSchema())
	for _, name := range out.Names() {
		if out.Fields[name].NotNull().Members != nil {
			return declined("the batch holds the objects of field %q", name)
		}
		// Bytes are mostly whole files, which many workers should copy at once.
		if out.Fields[name].NotNull().Kind == record.Bytes {
			return declined("the batch holds the bytes of field %q", name)
		}
	}
	p.Columns = true
	return applied([]string{"no row becomes a sample; estimates are for single rows, so measure with --analyze"})
}

// readsStruct reports whether a step needs a struct as one value, and not as a column for each member.
func readsStruct(n *plan.Node) bool {
	return !n.Step.Forwards && slices.ContainsFunc(n.Step.Reads, func(name string) bool {
		t, _ := n.In.Lookup(name)
		return t.NotNull().Members != nil
	})
}

func isFlat(t record.Type) bool {
	isList := len(t.Shape) == 1 && t.Shape[0] == record.AnyDim
	return t.Kind == record.String || t.Kind == record.Bytes || t.Kind == record.Tensor && t.Shape != nil && (len(t.Shape) == 0 || isList)
}
