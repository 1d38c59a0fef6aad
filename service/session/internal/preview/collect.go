package preview

import (
	"context"
	"errors"
	"fmt"

	"github.com/cedar-engine/cedar-engine/engine"
)

// maxCount bounds the memory of the traces, which hold each sample once for each step.
const maxCount = 64

// Collect traces the samples that options ask for.
func Collect(ctx context.Context, loader *engine.Loader, options engine.PreviewOptions) ([]engine.Trace, error) {
	if options.Count < 1 || options.Count > maxCount || options.Epoch < 0 {
		return nil, &engine.DocumentError{Err: fmt.Errorf("a preview needs a count from 1 to %d, and an epoch of 0 or more", maxCount)}
	}
	return loader.Preview(ctx, options)
}

// FirstFailure returns the error of the first sample that a step failed on, or nil.
func FirstFailure(traces []engine.Trace, epoch int64) error {
	for _, trace := range traces {
		for _, step := range trace.Steps {
			if _, named := errors.AsType[*engine.SampleError](step.Err); named {
				return step.Err
			}
			if step.Err != nil {
				return &engine.SampleError{Step: step.ID, Key: trace.Key, Epoch: epoch, Err: step.Err}
			}
		}
	}
	return nil
}
