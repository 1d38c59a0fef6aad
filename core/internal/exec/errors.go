package exec

import (
	"fmt"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// SampleError is the failure of one step on one sample.
type SampleError struct {
	Step string
	Key  string
	// Epoch is the pass over the data that the sample belongs to, which with Key replays it.
	Epoch int64
	Err   error
}

func (e *SampleError) Error() string {
	cause := strings.ReplaceAll(strings.TrimRight(e.Err.Error(), "\n"), "\n", "\n  ")
	return fmt.Sprintf("step %s failed on %s (epoch %d)\n  %s", e.Step, e.Key, e.Epoch, cause)
}

func (e *SampleError) Unwrap() error { return e.Err }

// FailedAgain makes the fault final, after the sample was retried by itself.
func (e *SampleError) FailedAgain() {
	e.Err = op.Fatal(fmt.Errorf("%w\nit failed again when retried alone", e.Err))
}

// skippable reports whether the same sample would raise the error again.
func (e *SampleError) skippable() bool { return !op.IsTransient(e.Err) && !op.IsFatal(e.Err) }

func failure(it *op.Item, pass int64) *SampleError {
	key := it.Key
	if key == "" {
		key = fmt.Sprintf("sample %d", it.Index)
	}
	return &SampleError{Step: it.FailedStep, Key: key, Epoch: pass, Err: it.Err}
}
