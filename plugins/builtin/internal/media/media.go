// Package media turns the bytes of a video file into exact frames.
//
// Index lists a file's frames and the places of their packets, once. Decode then needs no demuxer: it reads just the
// packets that the wanted frames rest on, and has a helper process decode those. Frame n is always the n-th frame
// of a plain decode from the start.
package media

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/internal/ffmpeg"
)

// The limits. A file is refused before anything is allocated for what exceeds them.
const (
	// MaxPixels bounds a frame.
	MaxPixels = 8192 * 8192
	// MaxFrames bounds a file. It is 19 hours at 30 frames a second.
	MaxFrames = 1 << 21
)

// Available returns nil, or an error that says how to install FFmpeg. It starts no process.
func Available() error {
	if _, err := ffmpeg.Find(); err != nil {
		return op.Fatal(err)
	}
	return nil
}

// Version names the decoder, for cache keys. It is empty without FFmpeg.
func Version() string {
	l, _ := ffmpeg.Find()
	return l.Version
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("the video is damaged: "+format, args...)
}

// charge is an amount that counts against a budget, which may be nil.
type charge struct {
	budget op.Budget
	bytes  int64
}

// set replaces the charge. The new one is made first, so that nobody sees room that is not there.
func (c *charge) set(budget op.Budget, bytes int64) {
	if budget != nil {
		budget.Charge(bytes)
	}
	if c.budget != nil {
		c.budget.Charge(-c.bytes)
	}
	*c = charge{budget, bytes}
}
