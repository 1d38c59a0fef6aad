package mix

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/classes"
)

// orders lists a part's own segments, and then its alternatives.
func orders(part op.Dataset) []op.Alternative {
	info := part.Info()
	return append([]op.Alternative{{Fingerprint: info.Fingerprint, Segments: info.Segments}}, info.Alternatives...)
}

// order joins one of the orders of each part.
func (m *mixture) order(choose func(op.Dataset) op.Alternative) (joined op.Alternative) {
	digest := sha256.New()
	for i, part := range m.parts {
		chosen := choose(part)
		digest.Write(fmt.Appendf(nil, "%q", chosen.Fingerprint))
		for _, extent := range chosen.Segments {
			extent.First += m.starts[i]
			joined.Segments = append(joined.Segments, extent)
		}
	}
	joined.Fingerprint = hex.EncodeToString(digest.Sum(nil))
	return joined
}

// alternatives lists the orders that a checkpoint may have, from when a part with alternatives was read in
// blocks if it was remote: with all such parts local, all remote, and each where it lies.
func (m *mixture) alternatives(own op.Alternative) (others []op.Alternative) {
	isRemote := func(part op.Dataset) bool {
		placed, ok := part.(interface{ Remote() bool })
		return ok && placed.Remote()
	}
	seen := []string{own.Fingerprint}
	for _, inBlocks := range []func(op.Dataset) bool{func(op.Dataset) bool { return false }, func(op.Dataset) bool { return true }, isRemote} {
		other := m.order(func(part op.Dataset) op.Alternative {
			all := orders(part)
			return all[max(0, slices.IndexFunc(all, func(a op.Alternative) bool { return len(a.Segments) > 0 == inBlocks(part) }))]
		})
		if !slices.Contains(seen, other.Fingerprint) {
			seen, others = append(seen, other.Fingerprint), append(others, other)
		}
	}
	return others
}

// Load is asked only for the segments that a part has listed, or for those of streamed parts.
func (m *mixture) Load(ctx context.Context, request op.LoadRequest) (op.Segment, *op.Cursor, error) {
	part, shard := 0, request.Shard
	if m.info.Shards == 0 {
		part = m.partOf(request.Offset)
		request.Offset -= m.starts[part]
	}
	for ; m.info.Shards > 0 && request.Shard >= m.info.Parts[part].Shards; part++ {
		request.Shard -= m.info.Parts[part].Shards
	}
	inner, next, err := m.parts[part].(op.Segmented).Load(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	if next != nil {
		next.Shard = shard
	}
	return &segment{inner, part, m.labellers[part]}, next, nil
}

// segment is one of a part, with the mixture's keys and labels.
type segment struct {
	op.Segment
	part     int
	labeller classes.Labeller
}

func (s *segment) Read(ctx context.Context, c *op.Chunk, rows []op.Row) error {
	err := s.Segment.Read(ctx, c, rows)
	for _, row := range rows {
		row.Item.Key = keyIn(s.part, row.Item.Key)
		s.labeller.ApplyTo(c, row.Item)
	}
	return err
}

// Column is nil unless the part has the column, and the mixture leaves it as it is.
func (s *segment) Column(field string) *record.Column {
	if table, ok := s.Segment.(op.Columnar); ok && !s.labeller.Changes(field) {
		return table.Column(field)
	}
	return nil
}

// Keys means something only if the segment has columns.
func (s *segment) Keys() (prefix string, first int64) {
	if table, ok := s.Segment.(op.Columnar); ok {
		prefix, first = table.Keys()
	}
	return keyIn(s.part, prefix), first
}
