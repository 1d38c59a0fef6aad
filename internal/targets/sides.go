package targets

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// mirroredPrefix and a name make the line of MovedField by which a step says that it has mirrored
// those keypoints and left them in their order.
const mirroredPrefix = "__mirrored__:"

// SwapSides exchanges each object's left and right keypoints, in place.
func SwapSides(name string, v record.Value, mirrors record.Mirrors) error {
	rank := v.Shape.Rank()
	if rank < 2 || v.Shape.Len() == 0 {
		return nil
	}
	indices, err := mirrors.Of(name, v.Shape.Dim(rank-2))
	if err != nil {
		return op.Fatal(fmt.Errorf("%w; state them with `cast`'s `flip_indices` before this step", err))
	}
	if indices == nil {
		return nil
	}
	size := v.Shape.Dim(rank-1) * v.DType.Size()
	before := make([]byte, len(indices)*size)
	for object := range slices.Chunk(v.Data, len(before)) {
		copy(before, object)
		for to, from := range indices {
			copy(object[to*size:][:size], before[from*size:])
		}
	}
	return nil
}

// swapMirrored completes the flip of a library that knows no left-right pairs.
func (u UserStep) swapMirrored(c *op.Chunk, s *record.Sample) error {
	report := s.Get(MovedField)
	if report == nil {
		return nil
	}
	for line := range strings.SplitSeq(string(report.Data), "\n") {
		name, mirrored := strings.CutPrefix(line, mirroredPrefix)
		if v := s.Get(name); mirrored && v != nil && v.Kind == record.Tensor {
			c.Own(v)
			if err := SwapSides(name, *v, u.Mirrors); err != nil {
				return err
			}
		}
	}
	return nil
}
