package exec

import "sync/atomic"

// cutoff is the first row of a job or parcel whose fault has lasted. The run ends there, so later rows need
// not be tried. Each of them might otherwise take a time limit twice.
type cutoff struct{ first atomic.Pointer[lastingFault] }

type lastingFault struct {
	row int
	err *SampleError
}

func (c *cutoff) set(row int, err *SampleError) {
	for {
		old := c.first.Load()
		if (old != nil && old.row <= row) || c.first.CompareAndSwap(old, &lastingFault{row, err}) {
			return
		}
	}
}

// before returns the lasting fault of an earlier row, if there is one.
func (c *cutoff) before(row int) *SampleError {
	if f := c.first.Load(); f != nil && f.row < row {
		return f.err
	}
	return nil
}

func (w *worker) cutoffOf(in input) *cutoff {
	if w.parcel != nil {
		return &w.parcel.cutoff
	}
	return &in.job.cutoff
}
