package webdataset

import (
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

// scan indexes a shard, and returns its fields.
func scan(s *shards.Scan) (any, error) {
	t := newWalker(s.In)
	var sample index.Entry
	var key []byte
	for s.More() {
		m, err := t.next()
		if err != nil {
			return nil, err
		}
		if sample.Length > 0 && (m == nil || m.first) {
			s.AddRecord(sample, key)
		}
		if m == nil {
			break
		}
		if m.first {
			key, sample.Start = append(key[:0], m.key...), m.start
			s.Hash(key)
		}
		sample.Length = m.end - sample.Start
	}
	return t.seen, nil
}
