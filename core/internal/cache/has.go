package cache

import "github.com/cedar-engine/cedar-engine/core/record"

// Has reports whether Get would find a result. It counts as neither a hit nor a miss.
func (v *View) Has(key Key) bool { return v.find(key, record.NewAligned) != nil }
