package picture

import "github.com/cedar-engine/cedar-engine/core/record"

// keptBytes bounds a buffer that outlives its kernel's call. Larger ones count against the budget.
const keptBytes = 1 << 20

// loan is a large buffer from the chunk, which stands in for a kept one until the kernel returns.
type loan struct {
	kept   *[]byte
	buffer []byte
}

// noRoom carries the error of a reservation out of an edit, as a panic, since allocations have no error path.
type noRoom struct{ error }

// reserve waits for room for n bytes, and for the decoder's own if that has yet to run.
func (d *Draft) reserve(n int) {
	if err := d.chunk.Reserve(int64(n + d.overhead)); err != nil {
		panic(noRoom{err})
	}
}

func (d *Draft) alloc(n int) []byte {
	d.reserve(n)
	return d.chunk.Alloc(n)
}

// output returns the memory for the field's final value.
func (d *Draft) output(field string, f Form, shape record.Shape) record.Value {
	d.reserve(shape.Len() * f.DType.Size())
	return d.chunk.Output(d.item, field, f.DType, f.Role, shape)
}

// borrow returns n bytes with d.spare more after them, from *kept where they fit.
func (d *Draft) borrow(kept *[]byte, n int) []byte {
	if n > keptBytes {
		return d.borrowLarge(kept, n+d.spare)[:n]
	}
	if len(*kept) < n+d.spare {
		*kept = record.NewAligned(n + n/4 + d.spare)
	}
	return (*kept)[:n]
}

// borrowLarge lets the images of a chunk take turns at a buffer, so that it need not hold one for each.
func (d *Draft) borrowLarge(kept *[]byte, n int) []byte {
	for _, l := range d.loans {
		if l.kept == kept && len(l.buffer) >= n {
			return l.buffer
		}
	}
	buffer := d.alloc(n)
	d.loans = append(d.loans, loan{kept, buffer})
	return buffer
}
