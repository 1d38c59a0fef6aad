package shards

import (
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
)

// These numbers decide what `shuffle_by: auto` means, and so the shuffled order.
const (
	// smallData fits in memory, and so can be read in any order.
	smallData = 32 << 20
	// largeRecord is worth a request of its own to an object store.
	largeRecord = 32 << 10
	entryBytes  = 24
)

// arrange lists the segments. Where the data lies may decide how they are read, but never their order.
func (s *Set) arrange() {
	size := s.info.Len * entryBytes
	// One record of packed data costs as much as its block.
	packed, plain := s.format.Columnar, false
	for i := range s.shards {
		x := s.shards[i].index
		packed, plain = packed || x.Packed(), plain || x.Layout == index.Direct
		for _, b := range x.Blocks {
			size += b.End - b.Start
		}
	}
	large, remote := size > smallData, s.remote && plain

	bySample := op.Alternative{Fingerprint: s.identity}
	if packed || remote && !large {
		bySample.Segments = s.extents(op.Extent{Scatter: true})
	}
	byBlock := op.Alternative{Fingerprint: find.Digest(s.identity, "blocks"), Segments: s.extents(op.Extent{Direct: !packed && !remote})}

	chosen := bySample
	switch by := s.params.String("shuffle_by"); {
	case by == "block", by == "auto" && large && packed:
		chosen = byBlock
	case by == "auto" && large && plain:
		// There are checkpoints of such data in both orders.
		other := byBlock
		if size/s.info.Len < largeRecord && !s.format.BySample {
			chosen, other = byBlock, bySample
		}
		s.info.Alternatives = []op.Alternative{other}
	}
	s.info.Fingerprint, s.info.Segments = chosen.Fingerprint, chosen.Segments
}

// extents returns an Extent for each block, with the flags of kind.
func (s *Set) extents(kind op.Extent) []op.Extent {
	extents := make([]op.Extent, len(s.blocks))
	for i, b := range s.blocks {
		kind.First, kind.Len = b.first, s.blockEnd(i)-b.first
		extents[i] = kind
	}
	return extents
}
