package client

import (
	"context"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/internal/arena"
	"github.com/cedar-engine/cedar-engine/service/internal/protocol"
	"github.com/cedar-engine/cedar-engine/service/session"
)

// Loader is a pipeline on a server, for a caller that takes one batch at a time. It is for one goroutine.
type Loader struct {
	session  *serverPipeline
	file     *os.File
	segments map[int64][]byte // the parts of file that are mapped, by offset
	lent     []protocol.SharedField
}

// Open starts a job. The context bounds only the call.
func Open(ctx context.Context, config Config, open session.OpenArguments) (*Loader, error) {
	file := newFile()
	s := newServerPipeline(config, open, file)
	if err := s.start(ctx); err != nil {
		file.Close()
		return nil, err
	}
	return &Loader{session: s, file: file, segments: map[int64][]byte{}}, nil
}

// Next is that of engine.Loader, but its batch must go to Release before the next call.
func (l *Loader) Next(ctx context.Context) (*engine.Batch, error) {
	m, view, err := l.session.next(ctx)
	switch {
	case err != nil:
		return nil, err
	case m.Kind == protocol.End:
		return nil, io.EOF
	case m.Kind == protocol.Error:
		return nil, failureOf(m)
	}
	batch := &engine.Batch{Epoch: view.Epoch, Index: view.Index}
	if batch.Sample, batch.Size, err = view.Fields(l.find); err != nil {
		l.session.unread()
		return nil, l.session.named(err)
	}
	l.lent = view.Shared
	return batch, nil
}

func (l *Loader) find(p arena.Place) ([]byte, error) {
	segment, mapped := l.segments[p.SegmentOffset]
	if !mapped {
		var err error
		if segment, err = unix.Mmap(int(l.file.Fd()), p.SegmentOffset, int(p.SegmentSize), unix.PROT_READ, unix.MAP_SHARED); err != nil {
			return nil, fmt.Errorf("cannot map its batches; is `ulimit -v` set? %w", err)
		}
		l.segments[p.SegmentOffset] = segment
	}
	if int64(len(segment)) != p.SegmentSize {
		return nil, fmt.Errorf("the segment at %d has changed its size", p.SegmentOffset)
	}
	return segment[p.Offset-p.SegmentOffset:][:p.Size], nil
}

// Release ends the use of the last batch.
func (l *Loader) Release(*engine.Batch) {
	for _, field := range l.lent {
		_ = l.session.memory.release(field.Offset) // It fails only for what is not lent.
	}
	l.lent = nil
}

// Position is that of engine.Loader.
func (l *Loader) Position() (epoch, batch int64) { return l.session.at.Epoch, l.session.at.Batch }

// Len is that of engine.Loader.
func (l *Loader) Len() (batches int64, known bool) {
	if length := l.session.at.Length; length != nil {
		return *length, true
	}
	return 0, false
}

// Checkpoint is that of engine.Loader, and fits one.
func (l *Loader) Checkpoint(ctx context.Context) ([]byte, error) {
	state, err := l.session.checkpoint(ctx)
	return []byte(state), err
}

// Restore is that of engine.Loader.
func (l *Loader) Restore(ctx context.Context, state []byte, strict bool) error {
	return l.session.move(ctx, "restore", session.RestoreArguments{State: string(state), Strict: strict})
}

// Stats counts the batches that were delivered, across reconnections.
func (l *Loader) Stats(ctx context.Context) (engine.Stats, error) { return l.session.stats(ctx) }

// Explain is session.Explain.
func (l *Loader) Explain(ctx context.Context, a session.ExplainArguments) (text string, err error) {
	err = l.session.call(ctx, "explain", a, &text)
	return text, err
}

// SavePlan is that of engine.Loader.
func (l *Loader) SavePlan(ctx context.Context) ([]byte, error) {
	var plan string
	err := l.session.call(ctx, "save_plan", struct{}{}, &plan)
	return []byte(plan), err
}

// Preview is session.Preview.
func (l *Loader) Preview(ctx context.Context, a session.PreviewArguments) (result session.PreviewResult, err error) {
	err = l.session.call(ctx, "preview", a, &result)
	return result, err
}

// Close ends the job, and the batches with it.
func (l *Loader) Close() error {
	l.session.close()
	for _, segment := range l.segments {
		_ = unix.Munmap(segment) // It was mapped.
	}
	clear(l.segments)
	l.file.Close()
	return nil
}
