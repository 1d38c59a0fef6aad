// Package session runs a pipeline for a client in another process, over the messages of package protocol.
package session

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/internal/arena"
	"github.com/cedar-engine/cedar-engine/internal/logline"
	"github.com/cedar-engine/cedar-engine/service/internal/callback"
	"github.com/cedar-engine/cedar-engine/service/internal/protocol"
	"github.com/cedar-engine/cedar-engine/service/replay"
	"github.com/cedar-engine/cedar-engine/service/session/internal/fetch"
	"github.com/cedar-engine/cedar-engine/service/worker"
)

// readyWithin is how soon Next returns a batch that was made before it was asked for.
const readyWithin = 200 * time.Microsecond

// session is one client and the pipeline that it has opened.
type session struct {
	host    Host
	closing func() // the host's, or nil
	memory  *arena.Arena
	log     *slog.Logger
	calls   *callback.Caller
	batches protocol.BatchEncoder
	loader  *engine.Loader
	fetches *fetch.Client // nil unless the client has a sampler of its own
	workers *worker.Pool  // nil unless the client named any
	path    string        // of the document, if a file holds it
	// moved means that the last request was a next that moved the loader.
	moved bool
	// marks holds where the loader stood before each of the latest nexts, for a client that reads ahead.
	marks [protocol.MaxRequests]core.Mark
	nexts int
}

// Serve answers one client until it closes the stream or ctx ends, and then closes the stream.
func Serve(ctx context.Context, stream io.ReadWriteCloser, host Host) error {
	out := protocol.NewOutbox(stream)
	s := &session{
		host: host, memory: host.Memory, log: logline.New(slog.LevelDebug, out.Log),
		calls: callback.NewCaller(out), batches: protocol.BatchEncoder{Memory: host.Memory},
	}
	err := protocol.Serve(ctx, closeHook{stream, s.calls.Close}, out, s)
	if s.closing != nil {
		s.closing()
	}
	if s.loader != nil {
		err = errors.Join(err, s.loader.Close())
	}
	if s.fetches != nil {
		err = errors.Join(err, s.fetches.Close())
	}
	if s.workers != nil {
		err = errors.Join(err, s.workers.Close())
	}
	return err
}

func (s *session) Reply(ctx context.Context, request protocol.Message) (reply protocol.Message) {
	var err error
	if s.moved, s.batches.Loans = false, s.batches.Loans[:0]; request.Kind == protocol.Next {
		reply, err = s.next(ctx)
	} else {
		reply, err = s.call(ctx, request.Body)
	}
	if err != nil {
		reply, _ = protocol.JSON(protocol.Error, Describe(err, s.path))
	}
	return reply
}

func (s *session) Release(offset int64) error {
	if s.memory == nil {
		return errors.New("the client returned a buffer, but shares no memory")
	}
	return s.memory.Return(offset)
}

func (s *session) Answer(m protocol.Message) error {
	s.calls.Deliver(m)
	return nil
}

func (s *session) next(ctx context.Context) (protocol.Message, error) {
	if s.loader == nil {
		return protocol.Message{}, ErrNotOpen
	}
	s.marks[s.nexts%len(s.marks)] = s.loader.Mark()
	s.nexts++
	asked := time.Now()
	batch, err := s.loader.Next(ctx)
	if s.memory != nil {
		s.memory.SetPatient(time.Since(asked) < readyWithin)
	}
	if s.moved = err == nil || err == io.EOF; err == io.EOF {
		return protocol.Message{Kind: protocol.End}, nil
	} else if err != nil {
		return protocol.Message{}, err
	}
	// The loans outlive the release: a delivered batch is the client's, and outside the budget.
	defer batch.Release()
	return protocol.Message{Kind: protocol.Batch, Body: s.batches.Encode(batch.Fields, batch.Epoch, batch.Index, batch.Size)}, nil
}

// TakeBack undoes a next whose cancellation came too late, so that a checkpoint never counts a
// batch that the trainer did not get.
func (s *session) TakeBack() {
	if s.moved {
		s.moved = false
		s.loader.Unread()
	}
	for _, offset := range s.batches.Loans {
		_ = s.memory.Return(offset) // It fails only if the client has returned it.
	}
	s.batches.Loans = s.batches.Loans[:0]
}

// Describe puts an error in a client's terms. The path is that of the document, if a file holds it.
func Describe(err error, path string, flags ...string) protocol.Failure {
	if bad, ok := errors.AsType[*engine.SampleError](err); ok {
		hint := replay.InPython(err)
		if path != "" {
			hint = replay.InShell(err, path, flags...)
		}
		return protocol.Failure{Kind: "sample", Message: hint.Error(), Step: bad.Step, Key: bad.Key, Epoch: bad.Epoch}
	}
	if _, ok := errors.AsType[*engine.DocumentError](err); ok {
		return protocol.Failure{Kind: "pipeline", Message: err.Error()}
	}
	return protocol.Failure{Kind: "engine", Message: err.Error()}
}
