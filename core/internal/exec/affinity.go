package exec

// CacheID names the cache of a worker. Inputs go back to the worker whose cache has their results.
type CacheID uint16

const (
	// NoCache is for a worker whose cache is not kept track of.
	NoCache CacheID = iota
	localCache
	// FirstRemoteCache is the lowest number that a remote worker's cache may have.
	FirstRemoteCache

	cacheIDSize = 2
)

// remember notes the inputs that a cache holds. A source so long that this would strain the budget goes without.
func (s *Remote) remember(inputs []input, cache CacheID) {
	e := s.executor
	for i := range inputs {
		if !inputs[i].held || inputs[i].given != nil {
			continue
		}
		if s.cachedBy == nil {
			samples := e.program.Load().info.Len
			if samples*cacheIDSize > e.Budget.Limit/16 || e.life.Err() != nil {
				return
			}
			s.cachedBy = make([]CacheID, samples)
			e.Budget.Charge(samples * cacheIDSize)
		}
		s.cachedBy[inputs[i].Index] = cache
	}
}

// forget gives back the memory of what remember has noted.
func (s *Remote) forget() {
	s.executor.mu.Lock()
	defer s.executor.mu.Unlock()
	s.executor.Budget.Charge(-int64(len(s.cachedBy)) * cacheIDSize)
	s.cachedBy = nil
}

// hasAffinity reports whether it can matter which worker gets an input.
func (s *Remote) hasAffinity() bool { return s.cachedBy != nil && s.capacity.Tasks > 0 }

// inUse reports whether the cache's worker takes tasks.
func (s *Remote) inUse(cache CacheID) bool {
	if cache == localCache {
		return !s.only
	}
	return cache != NoCache && s.capacity.Caches[cache]
}

// enqueueByCache queues each input of g where it is cached.
func (r *run) enqueueByCache(g inputGroup) {
	for _, in := range g.inputs {
		q := &r.queues.shared
		if cache := r.remote.cachedBy[in.Index]; r.remote.inUse(cache) {
			q = r.queues.of(cache)
		}
		if len(*q) == 0 || (*q)[len(*q)-1].sequence != g.sequence {
			*q = append(*q, inputGroup{parcel: g.parcel, sequence: g.sequence})
		}
		last := &(*q)[len(*q)-1]
		last.inputs = append(last.inputs, in)
	}
}

func (qs *queues) of(cache CacheID) *queue {
	if qs.cached == nil {
		qs.cached = map[CacheID]*queue{}
	}
	if qs.cached[cache] == nil {
		qs.cached[cache] = new(queue)
	}
	return qs.cached[cache]
}

// oldestCached is the queue of cached inputs whose first is needed soonest, or nil if all are empty.
func (qs *queues) oldestCached() (oldest *queue) {
	for cache, q := range qs.cached {
		if q.empty() {
			delete(qs.cached, cache)
		} else if oldest == nil || q.first() < oldest.first() {
			oldest = q
		}
	}
	return oldest
}

// shareOrphans offers to all what was queued for a cache whose worker takes no more tasks.
func (r *run) shareOrphans() {
	for cache, q := range r.queues.cached {
		if r.remote.inUse(cache) {
			continue
		}
		for _, g := range *q {
			r.queues.shared.insert(g)
		}
		delete(r.queues.cached, cache)
	}
}
