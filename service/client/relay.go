package client

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync/atomic"

	"github.com/cedar-engine/cedar-engine/internal/logline"
	"github.com/cedar-engine/cedar-engine/service/internal/protocol"
	"github.com/cedar-engine/cedar-engine/service/session"
)

// relay looks to its client like an engine on the same machine.
type relay struct {
	address string
	file    *os.File
	log     *slog.Logger
	session atomic.Pointer[serverPipeline]
	path    string // of the document, if a file holds it
	// delivered means that the last request was a next that the session answered.
	delivered bool
}

// Relay serves a client, such as Python, from the server at address. Its other settings are those of ConfigFromEnv.
func Relay(address string) session.ServeFunc {
	return func(ctx context.Context, stream io.ReadWriteCloser, memory *os.File) error {
		defer memory.Close()
		out := protocol.NewOutbox(stream)
		r := &relay{address: address, file: memory, log: logline.New(slog.LevelDebug, out.Log)}
		parent := os.Getppid()
		err := protocol.Serve(ctx, stream, out, r)
		if s := r.session.Load(); s != nil {
			s.orphaned = os.Getppid() != parent || session.Exiting(parent)
			s.close()
		}
		return err
	}
}

func (r *relay) Reply(ctx context.Context, request protocol.Message) (reply protocol.Message) {
	var err error
	r.delivered = false
	if s := r.session.Load(); request.Kind == protocol.Call {
		var result any
		if result, err = r.call(ctx, s, request.Body); err == nil {
			reply, err = protocol.JSON(protocol.Result, result)
		}
	} else if s == nil {
		err = session.ErrNotOpen
	} else if reply, _, err = s.next(ctx); err == nil {
		r.delivered, err = true, failureOf(reply)
	}
	if err != nil {
		reply, _ = protocol.JSON(protocol.Error, session.Describe(err, r.path, "--server", r.address))
	}
	return reply
}

func (r *relay) call(ctx context.Context, s *serverPipeline, body []byte) (any, error) {
	c, err := protocol.ParseCall(body)
	switch {
	case err != nil:
		return nil, err
	case c.Method == "layout":
		return session.FindLayout(ctx, c.Arguments)
	case c.Method == "describe" || c.Method == "open" && s == nil:
		return r.open(ctx, c)
	case s == nil:
		return nil, session.ErrNotOpen
	}
	switch c.Method {
	case "seek", "restore":
		err := s.move(ctx, c.Method, c.Arguments)
		return session.Opened{Position: s.at.Position, Classes: s.classes}, err
	case "checkpoint":
		return s.checkpoint(ctx)
	case "stats":
		stats, err := s.stats(ctx)
		return session.StatsResult{Stats: stats, Text: stats.String()}, err
	}
	var result json.RawMessage
	err = s.call(ctx, c.Method, c.Arguments, &result)
	return result, err
}

func (r *relay) open(ctx context.Context, c protocol.Invocation) (any, error) {
	var open session.OpenArguments
	if err := json.Unmarshal(c.Arguments, &open); err != nil {
		return nil, usage("bad argument: %w", err)
	}
	if open.Saved {
		r.path = open.Path
	}
	config, err := ConfigFromEnv(r.address, r.log)
	if err != nil {
		return nil, err
	}
	s := newServerPipeline(config, open, r.file)
	if c.Method == "describe" {
		s.describes, s.memory = true, newMemory(nil)
	}
	if err := s.start(ctx); err != nil {
		return nil, err
	} else if s.describes {
		s.close()
	} else {
		r.session.Store(s)
	}
	return s.opened, nil
}

func (r *relay) TakeBack() {
	if r.delivered {
		r.session.Load().unread()
	}
}

func (r *relay) Release(offset int64) error {
	if s := r.session.Load(); s != nil {
		return s.memory.release(offset)
	}
	return session.ErrNotOpen
}

func (r *relay) Answer(protocol.Message) error {
	return errors.New("the client answered, but was not asked")
}
