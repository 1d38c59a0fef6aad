package server

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"sync/atomic"
	"time"
)

// logQueue writes each line before it returns, for as long as the log is being read. Once the reader has
// stalled it queues lines, and then drops them, rather than hold up every job.
type logQueue struct {
	lines    chan logLine
	patience time.Duration
	stalled  atomic.Bool
	dropped  atomic.Int64
}

type logLine struct {
	text    []byte
	written chan struct{}
}

// newLogQueue starts a goroutine that lasts as long as the program.
func newLogQueue(to io.Writer, room int, patience time.Duration) *logQueue {
	q := &logQueue{lines: make(chan logLine, room), patience: patience}
	go func() {
		for line := range q.lines {
			_, _ = to.Write(line.text) // There is nowhere to report it.
			close(line.written)
			if len(q.lines) > 0 {
				continue
			}
			if n := q.dropped.Swap(0); n > 0 {
				slog.New(slog.NewJSONHandler(to, nil)).Warn("the log was not read, and has lost lines", "lines", n)
			}
			q.stalled.Store(false)
		}
	}()
	return q
}

func (q *logQueue) Write(text []byte) (int, error) {
	line := logLine{bytes.Clone(text), make(chan struct{})}
	select {
	case q.lines <- line:
	default:
		q.dropped.Add(1)
		return len(text), nil
	}
	if !q.stalled.Load() {
		select {
		case <-line.written:
		case <-time.After(q.patience):
			q.stalled.Store(true)
		}
	}
	return len(text), nil
}

// rateLimitedHandler keeps one tenant from filling a log.
type rateLimitedHandler struct {
	slog.Handler
	ration *bucket
}

func (r rateLimitedHandler) Handle(ctx context.Context, record slog.Record) error {
	if !r.ration.take(record.Time, refusalsPerSecond) {
		return nil
	}
	return r.Handler.Handle(ctx, record)
}

func (r rateLimitedHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return rateLimitedHandler{r.Handler.WithAttrs(attrs), r.ration}
}

func (r rateLimitedHandler) WithGroup(name string) slog.Handler {
	return rateLimitedHandler{r.Handler.WithGroup(name), r.ration}
}
