package op

import (
	"maps"
	"sync"
)

// Notes are texts that the sources of one program leave for those that it opens later, so that two which
// disagree can be refused. They never change what a source gives. The zero value is empty and ready, and
// it is safe for concurrent use.
type Notes struct {
	mu    sync.Mutex
	texts map[string]string
}

// Set adds or replaces a note.
func (n *Notes) Set(key, text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.texts == nil {
		n.texts = map[string]string{}
	}
	n.texts[key] = text
}

// All returns a copy of the notes.
func (n *Notes) All() map[string]string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return maps.Clone(n.texts)
}
