package cache

import "sync"

// table is a map that many workers use at once. Callers choose a shard by any hash of the key.
type table[K comparable, V any] struct {
	shards [64]struct {
		sync.RWMutex
		values map[K]V
		_      [32]byte // fills the cache line
	}
}

func (t *table[K, V]) get(hash uint8, key K) (value V, found bool) {
	shard := &t.shards[int(hash)%len(t.shards)]
	shard.RLock()
	defer shard.RUnlock()
	value, found = shard.values[key]
	return value, found
}

// set reports whether the key is new.
func (t *table[K, V]) set(hash uint8, key K, value V) bool {
	shard := &t.shards[int(hash)%len(t.shards)]
	shard.Lock()
	defer shard.Unlock()
	if shard.values == nil {
		shard.values = map[K]V{}
	}
	before := len(shard.values)
	shard.values[key] = value
	return len(shard.values) > before
}

// remove reports whether the key was there.
func (t *table[K, V]) remove(hash uint8, key K) bool {
	shard := &t.shards[int(hash)%len(t.shards)]
	shard.Lock()
	defer shard.Unlock()
	before := len(shard.values)
	delete(shard.values, key)
	return len(shard.values) < before
}
