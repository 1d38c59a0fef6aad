package core

import "github.com/cedar-engine/cedar-engine/core/internal/cache"

// CacheEntry describes the results of one pipeline in a disk cache.
type CacheEntry = cache.Entry

// CacheList describes what the disk cache in dir holds, the last used first.
func CacheList(dir string) ([]CacheEntry, error) { return cache.List(dir) }

// CacheClear empties the disk cache in dir, and touches nothing else there. Running loaders carry on.
func CacheClear(dir string) error { return cache.Clear(dir) }
