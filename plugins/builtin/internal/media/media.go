// Package media turns the bytes of a video file into exact frames.
//
// Index lists a file's frames and the places of their packets, once. Decode then needs no demuxer: it reads just the
// packets that the wanted frames rest on, and has a helper process decode those. Frame n is always the n-th frame
// of a plain decode from the start.
package media

import (
	"context"
	"fmt"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/internal/ffmpeg"
)

// The limits. A file is refused before anything is allocated for what exceeds them.
const (
	// MaxPixels bounds a frame.
	MaxPixels = 8192 * 8192
	// MaxFrames bounds a file. It is 19 hours at 30 frames a second.
	MaxFrames = 1 << 21
)

var library = sync.OnceValues(ffmpeg.Find)

// Available returns nil, or an error that says how to install FFmpeg. It starts no process.
func Available() error {
	if _, err := library(); err != nil {
		return op.Fatal(err)
	}
	return nil
}

// Version names the decoder, for cache keys. It is empty without FFmpeg.
func Version() string {
	l, _ := library()
	return l.Version
}

// Input is one media file: File, or else Data.
type Input struct {
	Data []byte
	File storage.File
	// Name is the absolute path or the URL of File.
	Name string
	// Memory, if set, is charged with helpers and tables for as long as they were last used for this Input.
	Memory op.Budget
	// Wait, if set, runs each read of a remote File, as op.Chunk.Wait does.
	Wait func(func())
}

func (in Input) size() int64 {
	if in.File != nil {
		return in.File.Info().Size
	}
	return int64(len(in.Data))
}

// readAt fills p from a range that lies within the file.
func (in Input) readAt(ctx context.Context, p []byte, offset int64) (err error) {
	switch {
	case in.File == nil:
		copy(p, in.Data[offset:][:len(p)])
	case in.Wait != nil && storage.IsURL(in.Name):
		in.Wait(func() { err = in.File.ReadAt(ctx, p, offset) })
	default:
		err = in.File.ReadAt(ctx, p, offset)
	}
	return err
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
