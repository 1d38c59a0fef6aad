package service

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/internal/arena"
	"github.com/cedar-engine/cedar-engine/internal/logline"
	"github.com/cedar-engine/cedar-engine/internal/replay"
)

// readyWithin is how soon Next returns a batch that was made before it was asked for.
const readyWithin = 200 * time.Microsecond

// session is one client and the pipeline that it has opened.
type session struct {
	host    Host
	closing func() // the host's, or nil
	memory  *arena.Arena
	out     *outbox
	log     *slog.Logger
	batches batchEncoder
	loader  *engine.Loader
	path    string // of the document, if a file holds it
	// moved is the id of the last request, if that was a next that moved the loader, and else 0.
	moved uint32
}

type request struct {
	message
	ctx    context.Context
	cancel context.CancelFunc
}

// Serve answers one client until it closes the stream or ctx ends, and then closes the stream.
func Serve(ctx context.Context, stream io.ReadWriteCloser, host Host) error {
	s := &session{host: host, memory: host.Memory, out: newOutbox(stream), batches: batchEncoder{memory: host.Memory}}
	s.log = logline.New(slog.LevelDebug, s.out.log)

	ctx, stop := context.WithCancelCause(ctx)
	context.AfterFunc(ctx, func() { stream.Close() })
	// A cancelled request may still be running when the next ones come.
	requests := make(chan request, 16)
	var background sync.WaitGroup
	background.Go(func() { s.out.forwardLogs(ctx.Done()) })
	background.Go(func() {
		defer close(requests)
		stop(s.listen(ctx, bufio.NewReader(stream), requests))
	})
	for r := range requests {
		if r.kind == kindCancel {
			s.takeBack(r.id)
			continue
		}
		reply := s.answer(r)
		r.cancel()
		reply.id = r.id
		if s.out.send(reply) != nil {
			stop(nil)
		}
	}
	background.Wait()

	var err error
	if violation, ok := errors.AsType[protocolError](context.Cause(ctx)); ok {
		err = violation
	}
	if s.closing != nil {
		s.closing()
	}
	if s.loader != nil {
		err = errors.Join(err, s.loader.Close())
	}
	return err
}

type protocolError struct{ error }

// listen queues requests, and acts at once on the messages that must not wait behind one.
func (s *session) listen(ctx context.Context, stream io.Reader, requests chan<- request) error {
	var last request
	for {
		m, err := readMessage(stream)
		switch {
		case err != nil:
			return err
		case m.kind == kindCall || m.kind == kindNext:
			last.message = m
			last.ctx, last.cancel = context.WithCancel(ctx)
			requests <- last
		case m.kind == kindCancel:
			if last.cancel != nil && last.id == m.id {
				last.cancel()
				requests <- request{message: m}
			}
		case m.kind == kindRelease && len(m.body) == 8 && s.memory != nil:
			if err := s.memory.Return(int64(le.Uint64(m.body))); err != nil {
				return protocolError{err}
			}
		default:
			return protocolError{fmt.Errorf("the client sent a message of kind %d and %d bytes", m.kind, len(m.body))}
		}
	}
}

func (s *session) answer(r request) message {
	s.moved, s.batches.loans = 0, s.batches.loans[:0]
	handle := s.call
	if r.kind == kindNext {
		handle = s.next
	}
	reply, err := handle(r)
	if err != nil {
		reply, _ = jsonMessage(kindError, s.describeError(err))
	}
	return reply
}

func (s *session) next(r request) (message, error) {
	if s.loader == nil {
		return message{}, errNotOpen
	}
	asked := time.Now()
	batch, err := s.loader.Next(r.ctx)
	if s.memory != nil {
		s.memory.SetPatient(time.Since(asked) < readyWithin)
	}
	if err == io.EOF {
		s.moved = r.id
		return message{kind: kindEnd}, nil
	}
	if err != nil {
		return message{}, err
	}
	s.moved = r.id
	// The loans outlive the release: a delivered batch is the client's, and outside the budget.
	defer batch.Release()
	return message{kind: kindBatch, body: s.batches.encode(batch.Fields, batch.Epoch, batch.Index)}, nil
}

// takeBack undoes a next whose cancellation came too late, so that a checkpoint never counts a
// batch that the trainer did not get.
func (s *session) takeBack(id uint32) {
	if s.moved == 0 || s.moved != id {
		return
	}
	s.moved = 0
	s.loader.Unread()
	for _, offset := range s.batches.loans {
		_ = s.memory.Return(offset) // It fails only if the client has returned it.
	}
}

func (s *session) describeError(err error) failure {
	if bad, ok := errors.AsType[*engine.SampleError](err); ok {
		hint := replay.InPython(err)
		if s.path != "" {
			hint = replay.InShell(err, s.path)
		}
		return failure{"sample", hint.Error(), bad.Step, bad.Key, bad.Epoch}
	}
	if _, ok := errors.AsType[*engine.DocumentError](err); ok {
		return failure{Kind: "pipeline", Message: err.Error()}
	}
	return failure{Kind: "engine", Message: err.Error()}
}
