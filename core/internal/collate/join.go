package collate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Rows says which filled rows make the batch.
type Rows struct {
	// From holds the filled row that each row of the batch shows. It moves rows only towards the
	// front, or repeats rows that stay where they are.
	From []int
	// Valid becomes the mask, if it is not nil.
	Valid []bool
	// Empty keeps only the types of the rows, and none of the rows.
	Empty bool
}

// Error is a sample that does not fit the others of its batch.
type Error struct {
	Key string
	Err error
}

func (e *Error) Error() string { return e.Err.Error() }

// Finish joins the rows. It is called once, after the last Put.
func (b *Builder) Finish(rows Rows) (record.Sample, error) {
	defer b.Discard()
	batch := record.Sample{Key: b.keys[rows.From[0]]}
	if refusal := b.refusal.Load(); refusal != nil {
		return batch, &Error{Key: cmp.Or(b.keys...), Err: refusal.Err}
	}
	b.addMembers(rows.From)
	slices.SortFunc(b.columns, func(x, y *column) int { return strings.Compare(x.name, y.name) })
	for _, c := range b.columns {
		if err := b.join(c, rows.From, &batch); err != nil {
			return batch, err
		}
		c.passMarks(rows.From, &batch)
	}
	keys := make([]record.Value, len(rows.From))
	for i, row := range rows.From {
		keys[i] = record.NewString(b.keys[row])
	}
	batch.Set(record.KeyField, b.buffers.pack(b.unbatched(record.NewList(keys))))
	if rows.Valid != nil {
		batch.Set(plan.ValidField, b.unbatched(record.NewTensor(rows.Valid, len(rows.Valid))))
	}
	if rows.Empty {
		for i := range batch.Fields {
			truncate(&batch.Fields[i].Value)
		}
	}
	return batch, nil
}

// passMarks gives the batch's field the marks of all its rows.
func (c *column) passMarks(from []int, batch *record.Sample) {
	var marks uint16
	for _, row := range from {
		marks |= c.values[row].Marks
	}
	if marks == 0 {
		return
	}
	joined := batch.Get(c.name)
	joined.Marks = marks
	for i := range joined.Items {
		joined.Items[i].Marks = 0
	}
}

// KeyWith returns the key of a sample whose field has any of the marks, or an empty string.
func (b *Builder) KeyWith(field string, marks uint16) string {
	for _, c := range b.columns {
		row := slices.IndexFunc(c.values, func(v record.Value) bool { return v.Marks&marks != 0 })
		if c.name == field && row >= 0 {
			return b.keys[row]
		}
	}
	return ""
}

// Discard frees what the builder itself holds.
func (b *Builder) Discard() { b.kept.Reset() }

// unbatched strips the batch's dimension from a field of one row, where the plan has no batch step.
func (b *Builder) unbatched(v record.Value) record.Value {
	switch {
	case b.spec.Size > 0:
		return v
	case v.Kind == record.List:
		return v.Items[0]
	}
	v.Shape = record.Dims(v.Shape.Slice()[1:]...)
	return v
}

func truncate(v *record.Value) {
	v.Data, v.Items = nil, nil
	if v.Kind == record.Tensor {
		v.Shape = record.Dims(append([]int{0}, v.Shape.Slice()[1:]...)...)
	}
}

func (b *Builder) join(c *column, from []int, batch *record.Sample) error {
	has := slices.IndexFunc(from, func(row int) bool { return c.set[row] })
	if has < 0 {
		return nil
	}
	if lacks := slices.IndexFunc(from, func(row int) bool { return !c.set[row] }); lacks >= 0 {
		return &Error{b.keys[from[lacks]], fmt.Errorf("it lacks the field %q, which %s has; the samples of a batch need the same fields",
			c.name, b.keys[from[has]])}
	}
	first := c.values[from[0]]
	if b.spec.Size == 0 {
		if !memory.Within(first.Data, c.slab) {
			first = b.buffers.pack(first)
		}
		batch.Set(c.name, first)
		return nil
	}
	join, ragged := b.spec.Join(c.name, first.Type())
	if join.Jagged {
		return b.jagged(c, from, join, batch)
	}
	hasTensor := slices.ContainsFunc(from, func(row int) bool { return c.values[row].Kind == record.Tensor })
	if join.List || !ragged && (!hasTensor || c.mixesKinds(from) || c.inList && b.checkAlike(c, from, false) != nil) {
		list := record.Value{Kind: record.List, Role: first.Role, Items: make([]record.Value, len(from))}
		for i, row := range from {
			// A user who writes to a repeated row must not change the first.
			if list.Items[i] = c.values[row]; c.own[row] != nil && slices.Contains(from[:i], row) {
				list.Items[i] = b.buffers.pack(list.Items[i])
			}
		}
		batch.Set(c.name, b.buffers.gather(list))
		return nil
	}
	if ragged {
		c.typeEmpties(from)
	}
	if err := b.checkAlike(c, from, ragged); err != nil {
		return err
	}
	if ragged {
		return b.pad(c, from, join, batch)
	}
	batch.Set(c.name, b.stack(c, from))
	return nil
}

func (b *Builder) checkAlike(c *column, from []int, padded bool) error {
	first := &c.values[from[0]]
	for _, row := range from {
		v := &c.values[row]
		fix := "make it a list with `batch: {fields: {" + c.name + ": list}}`"
		switch {
		case v.Kind == record.Null:
			return &Error{b.keys[row], fmt.Errorf("field %q is null here; put `fill_null` before batch, "+
				"drop such samples with a `filter` on the field, or %s", c.name, fix)}
		case v.Kind == record.Tensor && first.Kind == record.Tensor && v.DType != first.DType:
			fix = "give it one type with `cast`, or " + fix
		case v.Kind != record.Tensor || v.DType != first.DType || v.Shape.Rank() != first.Shape.Rank():
		case v.Shape.Rank() == record.MaxRank:
			return &Error{b.keys[row], fmt.Errorf("field %q has %d dimensions, which leaves none for the batch", c.name, record.MaxRank)}
		case padded || v.Shape == first.Shape:
			continue
		case v.Role == record.Image || v.Role == record.Planar:
			fix = "add a resize or a crop before batch, or " + fix
		case c.name == "labels":
			fix = "pad it with `batch: {fields: {labels: {pad_value: -100}}}`, which losses ignore, or " + fix
		default:
			fix = "resize it, pad it with `batch: {fields: {" + c.name + ": {pad_value: 0}}}`, or " + fix
		}
		return &Error{b.keys[row], fmt.Errorf("field %q is %s here, but %s in %s; %s",
			c.name, v.Type(), first.Type(), b.keys[from[0]], fix)}
	}
	return nil
}

func (b *Builder) stack(c *column, from []int) record.Value {
	out := c.values[from[0]]
	size, data := len(out.Data), c.slab
	if c.dtype != out.DType || c.shape != out.Shape {
		data = b.buffers.Alloc(size * len(from))
	}
	for i, row := range from {
		if src := c.values[row].Data; size > 0 && &src[0] != &data[i*size] {
			copy(data[i*size:], src)
		}
	}
	out.Shape = record.Dims(append([]int{len(from)}, out.Shape.Slice()...)...)
	out.Data = data[: size*len(from) : size*len(from)]
	return out
}
