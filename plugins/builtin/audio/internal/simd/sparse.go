// Package simd has the inner loops of the audio operators and decoders. Each is written in Go, and
// has an AVX2 twin that gives the same bits.
//
// Filters and Fourier transforms are products with a few sparse matrices. With
// consecutive frames side by side in a row, one loop runs them all at full vector width.
//
// A conversion around a product forbids the compiler to fuse it with an addition.
package simd

import (
	"math"
	"slices"
)

// Sparse is a matrix that is built row by row.
type Sparse struct {
	terms []term
	ends  []int32 // of each row, in terms
	twins []int32 // of each row, the distance to another that has the same columns, or 0
	last  int     // the highest column in use
}

type term struct {
	column int32
	weight float32
}

// Add appends a weight to the current row, unless it is zero but for rounding.
func (m *Sparse) Add(column int, weight float64) {
	if math.Abs(weight) > 1e-13 {
		m.terms = append(m.terms, term{int32(column), float32(weight)})
		m.last = max(m.last, column)
	}
}

// EndRow completes the current row.
func (m *Sparse) EndRow() {
	const farthest = 32
	row := len(m.ends)
	m.ends, m.twins = append(m.ends, int32(len(m.terms))), append(m.twins, 0)
	for other := max(row-farthest, 0); other < row; other++ {
		if m.twins[other] == 0 && slices.EqualFunc(m.row(other), m.row(row), func(a, b term) bool { return a.column == b.column }) {
			m.twins[other], m.twins[row] = int32(row-other), int32(other-row)
			return
		}
	}
}

func (m *Sparse) row(i int) []term {
	if i == 0 {
		return m.terms[:m.ends[0]]
	}
	return m.terms[m.ends[i-1]:m.ends[i]]
}

// Rows is the number of complete rows.
func (m *Sparse) Rows() int { return len(m.ends) }

// Apply sets dst[row*dstStride+i] to the sum of weight * src[column*srcStride+i] over the row's
// terms, in their order, for each i below n. A row may read what others write: it sees the rows before it
// done, and those after it not, provided that no row between two with the same columns reads the second.
func (m *Sparse) Apply(dst []float32, dstStride int, src []float32, srcStride, n int) {
	if n == 0 || vectorApply(m, dst, dstStride, src, srcStride, n) {
		return
	}
	for row := range m.ends {
		out := dst[row*dstStride:][:n]
		clear(out)
		for _, t := range m.row(row) {
			for i, x := range src[int(t.column)*srcStride:][:n] {
				out[i] += float32(t.weight * x)
			}
		}
	}
}

// Transpose sets dst[column*dstStride+row] to src[row*srcStride+column]. The rows of src may overlap.
func Transpose(dst []float32, dstStride int, src []float32, srcStride, rows, columns int) {
	if rows == 0 || columns == 0 || vectorTranspose(dst, dstStride, src, srcStride, rows, columns) {
		return
	}
	for row := range rows {
		for column, x := range src[row*srcStride:][:columns] {
			dst[column*dstStride+row] = x
		}
	}
}
