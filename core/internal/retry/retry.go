// Package retry decides how often, and how soon, work is tried again after a fault that may pass.
package retry

import (
	"context"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// A sample that kills a plugin when it runs alone will do so again. Storage gets more patience.
const (
	stepRetries = 1
	readRetries = 3
	firstPause  = 50 * time.Millisecond
)

// Counter counts the retries of one piece of work. Each step has its own, since the fault of one says
// nothing about another. The zero value is ready.
type Counter struct {
	// FirstAtOnce leaves out the pause before a read's first retry, for a sample that may have failed only with its chunk.
	FirstAtOnce bool
	tries       map[string]int
}

// Again reports whether a step that has failed gets another try. Before a read it pauses, unless the context ends.
func (c *Counter) Again(ctx context.Context, step string) bool {
	tries := c.tries[step]
	reads := step == op.SourceStep
	if tries >= readRetries || (tries >= stepRetries && !reads) {
		return false
	}
	if c.tries == nil {
		c.tries = map[string]int{}
	}
	c.tries[step]++
	if c.FirstAtOnce {
		tries--
	}
	if reads && tries >= 0 {
		select {
		case <-time.After(firstPause << (2 * tries)):
		case <-ctx.Done():
		}
	}
	return true
}
