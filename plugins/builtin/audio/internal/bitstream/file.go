package bitstream

import (
	"fmt"
	"math"
)

// File is an encoded file, of which a decoder reads only what it needs.
type File interface {
	Size() int64
	// Read returns the n bytes at offset, or those up to the end. They must not be changed.
	Read(offset, n int64) ([]byte, error)
	// Index returns what build makes of the whole file. That may be kept from an earlier call, and must not be changed.
	Index(build func(data []byte) ([]int64, error)) ([]int64, error)
}

// Span is a part of a recording, in seconds. Neither number is negative.
type Span struct{ Offset, Duration float64 }

// Whole is all of any recording.
func Whole() Span { return Span{Duration: math.Inf(1)} }

// Endless is more samples than any recording has.
const Endless = 1 << 48

// Samples returns the span's range in a recording of that length. It may end early, but must start inside.
func (s Span) Samples(rate, length int) (from, to int, err error) {
	count := func(seconds float64) int { return int(math.Round(min(seconds*float64(max(rate, 1)), Endless))) }
	from = count(s.Offset)
	if from > 0 && from >= length {
		return 0, 0, fmt.Errorf("`offset` is %g s, but the sound ends at %g s", s.Offset, float64(length)/float64(rate))
	}
	return from, min(from+max(count(s.Duration), 1), length), nil
}
