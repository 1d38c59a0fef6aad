package core

import (
	"context"

	"github.com/cedar-engine/cedar-engine/core/internal/exec"
)

type (
	// Request asks for one batch of samples that the caller has chosen.
	Request = exec.Request
	// Pending is a Request in work.
	Pending = exec.Pending
)

// Submit takes the place of Next for a caller that has a sampler of its own. Several requests may be in work
// at once. The source's indexes need stand for a sample only until its request is answered.
func (l *Loader) Submit(ctx context.Context, request Request) (*Pending, error) {
	ctx, leave, err := l.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	if l.layout.Lanes > 0 || l.reading.segments != nil || l.offloads() {
		return nil, usage("samples can be requested only from a source that reads them singly, through local steps that keep their number")
	}
	e, err := l.executorFor(ctx, true)
	if err != nil {
		return nil, err
	}
	return e.Submit(request), nil
}
