package subprocess

import (
	"sync"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// suspects remembers the samples that were in a process when it failed. Whatever hit that process may be
// about to hit the others, so only one that started afterwards can show whether a sample is to blame.
type suspects struct {
	mu    sync.Mutex
	since map[suspect]time.Time
}

type suspect struct{ step, key string }

// take forgets the items, and returns when a process last failed with one of them, or the zero time.
func (s *suspects) take(steps []step, items []*op.Item) (failed time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.since) == 0 {
		return failed
	}
	for _, step := range steps {
		for _, it := range items {
			if at := s.since[suspect{step.id, it.Key}]; at.After(failed) {
				failed = at
			}
			delete(s.since, suspect{step.id, it.Key})
		}
	}
	return failed
}

func (s *suspects) add(steps []step, items []*op.Item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.since == nil {
		s.since = map[suspect]time.Time{}
	}
	now := time.Now()
	for _, step := range steps {
		for _, it := range items {
			s.since[suspect{step.id, it.Key}] = now
		}
	}
}
