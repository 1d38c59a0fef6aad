package webdataset

import (
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

// scan indexes a shard, and returns its fields.
func scan(s *shards.Scan) (any, error) {
	t := newWalker(s.In, 0)
	for sample := (index.Entry{}); ; {
		m, err := t.next()
		if err != nil {
			return nil, err
		}
		if sample.Length > 0 && (m == nil || m.first) {
			s.Add(sample)
		}
		if m == nil {
			return t.seen, nil
		}
		if m.first {
			s.Hash([]byte(m.key))
			sample.Start = m.start
		}
		sample.Length = m.end - sample.Start
	}
}
