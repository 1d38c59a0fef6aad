package record

// Column is one field of many samples, which are its rows. It holds tensors of one shape, lists of
// numbers, strings or bytes.
type Column struct {
	Kind  Kind  // Tensor, Bytes or String
	DType DType // of a Tensor
	// Shape is that of each row, where Spans is nil. Data then holds the rows one after another.
	Shape Shape
	Data  []byte
	// Spans says where each row lies in Data, for strings, bytes, and tensors of one dimension whose
	// length varies. Rows may overlap, as those of one dictionary entry do.
	Spans []Span
	// Nulls marks the rows that are null, and is nil if none is. Such a row has a place in Data or
	// in Spans like any other, which holds zeros.
	Nulls []bool
}

// Span is a range of bytes.
type Span struct{ Start, Size uint32 }

// RowSize is the number of bytes in a row of a column that has no Spans.
func (c *Column) RowSize() int { return c.Shape.Len() * c.DType.Size() }

// Row returns a view of one row, which is marked as Shared.
func (c *Column) Row(i int) Value {
	if c.Nulls != nil && c.Nulls[i] {
		return Value{}
	}
	v := Value{Kind: c.Kind, DType: c.DType, Shape: c.Shape, Shared: true}
	if c.Spans == nil {
		size := c.RowSize()
		v.Data = c.Data[i*size:][:size:size]
		return v
	}
	span := c.Spans[i]
	v.Data = c.Data[span.Start:][:span.Size:span.Size]
	if c.Kind == Tensor {
		v.Shape = Dims(len(v.Data) / c.DType.Size())
	}
	return v
}
