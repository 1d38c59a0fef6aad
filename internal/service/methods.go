package service

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/internal/preview"
)

var errNotOpen = errors.New("no pipeline is open")

type method func(ctx context.Context, arguments json.RawMessage) (any, error)

func (s *session) method(name string) (m method, needsPipeline bool) {
	switch name {
	case "describe":
		return typed(s.describe), false
	case "open":
		return typed(s.open), false
	case "merge":
		return typed(merge), false
	case "seek":
		return typed(s.seek), true
	case "checkpoint":
		return plain(func() (any, error) { return asText(s.loader.Checkpoint()) }), true
	case "save_plan":
		return plain(func() (any, error) { return asText(s.loader.SavePlan()) }), true
	case "restore":
		return typed(s.restore), true
	case "output":
		return typed(s.output), true
	case "stats":
		return plain(s.stats), true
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

func (s *session) call(r request) (message, error) {
	var c call
	if err := json.Unmarshal(r.body, &c); err != nil {
		return message{}, fmt.Errorf("bad call: %w", err)
	}
	if c.Version != protocolVersion {
		return message{}, fmt.Errorf("the client speaks protocol %d and the engine %d: install both from one checkout, or unset CEDAR_ENGINE",
			c.Version, protocolVersion)
	}
	run, needsPipeline := s.method(c.Method)
	if run == nil {
		return message{}, fmt.Errorf("unknown method %q", c.Method)
	}
	if needsPipeline && s.loader == nil {
		return message{}, errNotOpen
	}
	result, err := run(r.ctx, c.Arguments)
	if err != nil {
		return message{}, err
	}
	return jsonMessage(kindResult, result)
}

func (s *session) describe(ctx context.Context, d Document) (any, error) {
	options := engine.Options{Log: s.log}
	doc, err := s.host.admit(ctx, d, &options)
	if err != nil {
		return nil, err
	}
	catalog, closer, err := engine.Catalog(ctx, doc)
	if err != nil {
		return nil, err
	}
	return catalog.Specs(), closer.Close()
}

// OpenArguments are those of the method open.
type OpenArguments struct {
	Document
	Options Options `json:"options"`
}

// Options are the engine's, as far as a client may set them.
type Options struct {
	Seed          *uint64 `json:"seed,omitempty"`
	Workers       int     `json:"workers"`
	Optimize      string  `json:"optimize"`
	Rank          int     `json:"rank"`
	WorldSize     int     `json:"world_size"`
	LocalRanks    int     `json:"local_ranks"`
	Epochs        int64   `json:"epochs"`
	StepsPerEpoch int64   `json:"steps_per_epoch"`
	Uneven        bool    `json:"uneven"`
	Plan          string  `json:"plan"`
}

func (s *session) open(ctx context.Context, a OpenArguments) (any, error) {
	if s.loader != nil {
		return nil, errors.New("a pipeline is already open")
	}
	if a.Saved {
		s.path = a.Path
	}
	o := a.Options
	options := engine.Options{
		Seed: o.Seed, Workers: o.Workers, Optimize: o.Optimize, Rank: o.Rank, WorldSize: o.WorldSize, LocalRanks: o.LocalRanks,
		Epochs: o.Epochs, StepsPerEpoch: o.StepsPerEpoch, Uneven: o.Uneven, Log: s.log,
	}
	if o.Plan != "" {
		options.Plan = []byte(o.Plan)
	}
	if s.memory != nil {
		options.Allocator = s.memory
	}
	doc, err := s.host.admit(ctx, a.Document, &options)
	if err != nil {
		return nil, err
	}
	if s.loader, err = engine.Open(ctx, doc, options); err != nil {
		return nil, err
	}
	if s.host.Opened != nil {
		s.closing = s.host.Opened(s.loader)
	}
	return struct {
		position
		Classes []string `json:"classes"`
	}{s.position(), s.loader.Classes()}, nil
}

type position struct {
	Epoch  int64  `json:"epoch"`
	Batch  int64  `json:"batch"`
	Length *int64 `json:"length"` // null where it is not known
}

func (s *session) position() (p position) {
	p.Epoch, p.Batch = s.loader.Position()
	if length, known := s.loader.Len(); known {
		p.Length = &length
	}
	return p
}

func (s *session) seek(_ context.Context, a struct{ Epoch int64 }) (any, error) {
	s.loader.SeekEpoch(a.Epoch)
	return s.position(), nil
}

type restoreArguments struct {
	State  string
	Strict bool
}

func (s *session) restore(_ context.Context, a restoreArguments) (any, error) {
	err := s.loader.Restore([]byte(a.State), a.Strict)
	return s.position(), err
}

func merge(_ context.Context, a struct{ States []string }) (any, error) {
	states := make([][]byte, len(a.States))
	for i, state := range a.States {
		states[i] = []byte(state)
	}
	return asText(engine.MergeCheckpoints(states...))
}

func (s *session) output(ctx context.Context, _ struct{}) (any, error) {
	schema, batchSize, err := s.loader.Output(ctx)
	return map[string]any{"schema": schema, "batch_size": batchSize}, err
}

func (s *session) stats() (any, error) {
	stats := s.loader.Stats()
	return map[string]any{"stats": stats, "text": stats.String()}, nil
}

type explainArguments struct {
	Analyze bool
	Format  string
}

func (s *session) explain(ctx context.Context, a explainArguments) (any, error) {
	e, err := s.loader.Explain(ctx, a.Analyze)
	if err != nil {
		return nil, err
	}
	switch a.Format {
	case "text":
		return e.String(), nil
	case "graphviz":
		return e.Graphviz(), nil
	case "json":
		return asText(json.Marshal(e))
	}
	return nil, &engine.DocumentError{Err: fmt.Errorf("the format must be text, json or graphviz, not %q", a.Format)}
}

type previewArguments struct {
	engine.PreviewOptions
	Sheet, SheetIfPictures bool
}

func (s *session) preview(ctx context.Context, a previewArguments) (any, error) {
	traces, err := preview.Collect(ctx, s.loader, a.PreviewOptions)
	if err != nil {
		return nil, err
	}
	var sheet bytes.Buffer
	pictures, failure := preview.HasPictures(traces), ""
	if a.Sheet || (a.SheetIfPictures && pictures) {
		err = preview.WriteSheet(&sheet, traces)
	}
	if first := preview.FirstFailure(traces, a.Epoch); first != nil {
		failure = first.Error()
	}
	return map[string]any{"text": preview.Text(traces), "sheet": sheet.Bytes(), "pictures": pictures, "failure": failure}, err
}
