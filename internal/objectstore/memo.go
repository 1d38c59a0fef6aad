package objectstore

import "sync"

// memo keeps answers that can be had again, and forgets them all when there are many. The zero value is ready.
type memo[K comparable, V any] struct {
	mu      sync.Mutex
	answers map[K]V
}

func (m *memo[K, V]) get(key K) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	answer, ok := m.answers[key]
	return answer, ok
}

func (m *memo[K, V]) set(key K, answer V) {
	const most = 1 << 13
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.answers == nil || len(m.answers) == most {
		m.answers = map[K]V{}
	}
	m.answers[key] = answer
}
