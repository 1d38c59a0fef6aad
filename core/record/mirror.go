package record

import (
	"fmt"
	"slices"
)

// Mirror says how a field's keypoints change places when their image is mirrored.
type Mirror struct {
	Field string `json:"field"`
	// Indices holds each point's counterpart on the other side, which may be the point itself.
	Indices []int `json:"indices"`
}

// Mirrors is what a pipeline has said of its keypoints.
type Mirrors []Mirror

// Of returns the Indices for a field in which an object has n points, or nil if they keep their order. A field
// that is not listed may be a listed one under a new name, and so goes by the number of its points.
func (m Mirrors) Of(field string, n int) (indices []int, err error) {
	listed := slices.ContainsFunc(m, func(one Mirror) bool { return one.Field == field })
	other := 0
	for _, one := range m {
		switch {
		case listed && one.Field != field:
		case len(one.Indices) != n:
			other = max(other, len(one.Indices))
		case indices != nil && !slices.Equal(indices, one.Indices):
			return nil, fmt.Errorf("the pipeline has several lists of left-right pairs for the %d keypoints in field %q", n, field)
		default:
			indices = one.Indices
		}
	}
	if listed && indices == nil && other > 0 {
		return nil, fmt.Errorf("field %q has %d keypoints, but its left-right pairs are for %d", field, n, other)
	}
	return indices, nil
}
