package session

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/service/internal/protocol"
)

// ErrNotOpen answers a request that needs a pipeline, and comes before the call of open.
var ErrNotOpen = errors.New("no pipeline is open")

type method func(ctx context.Context, arguments json.RawMessage) (any, error)

func (s *session) method(name string) (m method, needsPipeline bool) {
	switch name {
	case "describe":
		return typed(s.describe), false
	case "open":
		return typed(s.open), false
	case "layout":
		return FindLayout, false
	case "merge":
		return typed(merge), false
	case "make_keys":
		return plain(makeKeys), false
	case "fetch_join":
		return typed(s.fetchJoin), false
	case "fetch_prepare":
		return fetching(s, s.fetchPrepare), false
	case "fetch_submit":
		return fetching(s, s.fetchSubmit), false
	case "fetch_wait":
		return fetching(s, s.fetchWait), false
	case "fetch_take":
		return fetching(s, s.fetchTake), false
	case "fetch_drop":
		return fetching(s, s.fetchDrop), false
	case "fetch_counts":
		return fetching(s, s.fetchCounts), false
	case "set_remote":
		return typed(s.setRemote), true
	case "seek":
		return typed(s.seek), true
	case "checkpoint":
		return typed(s.checkpoint), true
	case "save_plan":
		return plain(func() (any, error) { return asText(s.loader.SavePlan()) }), true
	case "restore":
		return typed(s.restore), true
	case "output":
		return typed(s.output), true
	case "stats":
		return typed(s.stats), true
	case "explain":
		return typed(s.explain), true
	case "preview":
		return typed(s.preview), true
	}
	return nil, false
}

func typed[A any](f func(context.Context, A) (any, error)) method {
	return func(ctx context.Context, raw json.RawMessage) (any, error) {
		var arguments A
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&arguments); err != nil {
			return nil, &engine.DocumentError{Err: fmt.Errorf("bad argument: %w", err)}
		}
		return f(ctx, arguments)
	}
}

func plain(f func() (any, error)) method {
	return typed(func(context.Context, struct{}) (any, error) { return f() })
}

// asText passes JSON on as a string, so that no decoder on the way rounds its integers.
func asText(data []byte, err error) (any, error) { return string(data), err }

func (s *session) call(ctx context.Context, body []byte) (protocol.Message, error) {
	c, err := protocol.ParseCall(body)
	if err != nil {
		return protocol.Message{}, err
	}
	run, needsPipeline := s.method(c.Method)
	if run == nil {
		return protocol.Message{}, fmt.Errorf("unknown method %q", c.Method)
	}
	if needsPipeline && s.loader == nil {
		return protocol.Message{}, ErrNotOpen
	}
	result, err := run(ctx, c.Arguments)
	if err != nil {
		return protocol.Message{}, err
	}
	if batch, ok := result.(protocol.Message); ok {
		return batch, nil
	}
	return protocol.JSON(protocol.Result, result)
}
