package feed

import (
	"math/bits"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// extents finds the segment that a sample is loaded in. That is done for every row, so a table narrows
// the search down to about one.
type extents struct {
	list []op.Extent
	// table has, for each 1<<shift indexes, the first extent that does not end before them.
	table []int32
	shift int
}

func newExtents(all []op.Extent) extents {
	e := extents{list: slices.DeleteFunc(slices.Clone(all), func(x op.Extent) bool { return x.Direct || x.Len == 0 })}
	if len(e.list) == 0 {
		return e
	}
	last := e.list[len(e.list)-1]
	e.shift = max(bits.Len64(uint64(last.First+last.Len)/uint64(len(e.list)))-3, 0)
	for n, x := range e.list {
		for int64(len(e.table))<<e.shift < x.First+x.Len {
			e.table = append(e.table, int32(n))
		}
	}
	return e
}

// find returns the number of a sample's segment, or -1.
func (e *extents) find(index int64) int64 {
	bucket := uint64(index) >> e.shift
	if bucket >= uint64(len(e.table)) {
		return -1
	}
	n := int(e.table[bucket])
	for n+1 < len(e.list) && e.list[n+1].First <= index {
		n++
	}
	if x := &e.list[n]; index < x.First || index >= x.First+x.Len {
		return -1
	}
	return int64(n)
}
