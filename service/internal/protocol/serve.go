package protocol

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
)

// Handler is the engine's side of a session.
type Handler interface {
	// Reply answers a Call or a Next. The context ends if the client cancels it.
	Reply(ctx context.Context, request Message) Message
	// TakeBack says that the client ignores the reply that Reply gave last.
	TakeBack()
	// Release and Answer take those messages. They run beside the others, and their errors end the session.
	Release(offset int64) error
	Answer(Message) error
}

type request struct {
	Message
	ctx    context.Context
	cancel context.CancelFunc
}

type violation struct{ error }

// Serve answers one client until it closes the stream or ctx ends, and then closes the stream. The Outbox
// must write to that stream. It returns an error only if the client broke the protocol.
func Serve(ctx context.Context, stream io.ReadCloser, out *Outbox, h Handler) error {
	ctx, stop := context.WithCancelCause(ctx)
	context.AfterFunc(ctx, func() { stream.Close() })
	requests := make(chan request, MaxRequests)
	var background sync.WaitGroup
	background.Go(func() { out.forwardLogs(ctx.Done()) })
	background.Go(func() {
		defer close(requests)
		stop(listen(ctx, bufio.NewReader(stream), h, requests))
	})
	for r := range requests {
		if r.Kind == Cancel {
			h.TakeBack()
			continue
		}
		reply := h.Reply(r.ctx, r.Message)
		r.cancel()
		if reply.ID = r.ID; out.Send(reply) != nil {
			stop(nil)
		}
	}
	background.Wait()
	if v, ok := errors.AsType[violation](context.Cause(ctx)); ok {
		return v
	}
	return nil
}

// listen queues requests, and acts at once on the messages that must not wait behind one.
func listen(ctx context.Context, stream io.Reader, h Handler, requests chan<- request) error {
	var last request
	for {
		m, err := Read(stream)
		switch {
		case err != nil:
			return err
		case m.Kind == Call || m.Kind == Next:
			last.Message = m
			last.ctx, last.cancel = context.WithCancel(ctx)
			requests <- last
		case m.Kind == Cancel:
			if last.cancel != nil && last.ID == m.ID {
				last.cancel()
				last = request{}
				requests <- request{Message: m}
			}
		case m.Kind == Release && len(m.Body) == 8:
			err = h.Release(int64(le.Uint64(m.Body)))
		case m.Kind == Answer:
			err = h.Answer(m)
		default:
			err = fmt.Errorf("the client sent a message of kind %d and %d bytes", m.Kind, len(m.Body))
		}
		if err != nil {
			return violation{err}
		}
	}
}
