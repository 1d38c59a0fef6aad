package session

import (
	"maps"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// Notes are a client's op.Notes. It keeps them itself, since this process serves other clients too, and may
// end before the client opens its next pipeline.
type Notes map[string]string

func (n Notes) load() *op.Notes {
	notes := &op.Notes{}
	for key, text := range n {
		notes.Set(key, text)
	}
	return notes
}

// changes returns the notes that the client lacks.
func (n Notes) changes(now *op.Notes) Notes {
	changed := now.All()
	maps.DeleteFunc(changed, func(key, text string) bool { return n[key] == text })
	return changed
}
