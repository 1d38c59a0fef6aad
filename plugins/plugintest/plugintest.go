// Package plugintest tests operators through the contract that the engine uses, so it works alike on a
// Wasm module, a subprocess and a provider written in Go.
//
// It runs an author's cases, or real files, and then checks what the engine takes on trust: that no
// state is kept between samples, and that the declared types and properties hold.
package plugintest

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Tester tests one plugin.
type Tester struct {
	// Open starts an instance that shares no state with earlier ones, and has a single worker. Assets
	// are paths by name. The closer may be nil.
	Open func(ctx context.Context, env op.Env, assets map[string]string) (op.Provider, io.Closer, error)
	// Decode turns an image file into a uint8 tensor of height x width x channel. If it is nil,
	// image files are refused.
	Decode func(file []byte) (record.Value, error)
	// Log gets what the plugin logs while each input runs for the first time. It may be nil.
	Log *slog.Logger
}

// InputError is a fault in the cases or files that a test was given, and not in the plugin.
type InputError struct{ Err error }

func (e *InputError) Error() string { return e.Err.Error() }
func (e *InputError) Unwrap() error { return e.Err }

// Cases runs the cases in a YAML file, whose format docs/reference/plugins.md describes. An error means that
// they could not run; what the plugin got wrong is in the Report.
func (t Tester) Cases(ctx context.Context, path string) (*Report, error) {
	suite, err := loadCases(path, t.decode)
	if err != nil {
		return nil, &InputError{err}
	}
	return t.test(ctx, filepath.Dir(path), suite.assets, func(s *session) error {
		s.report.Files = suite.files
		for _, c := range suite.cases {
			if err := s.runCase(ctx, c); err != nil {
				return &InputError{fmt.Errorf("%s: %w", c.where, err)}
			}
		}
		return nil
	})
}

// test lets feed run the inputs on one instance, and then checks each trial that it recorded.
func (t Tester) test(ctx context.Context, dir string, assets map[string]string, feed func(*session) error) (*Report, error) {
	log := newMutableLog(t.Log)
	env := op.Env{Dir: dir, Log: slog.New(log), Memory: noBudget{}}
	first, err := t.start(ctx, env, assets)
	if err != nil {
		return nil, err
	}
	defer first.close()
	s := &session{instance: first}
	if err := feed(s); err != nil {
		return nil, err
	}
	log.mute()
	fresh, err := t.start(ctx, env, assets)
	if err != nil {
		return nil, err
	}
	defer fresh.close()
	s.checkTrials(ctx, fresh)
	return &s.report, ctx.Err()
}

func (t Tester) decode(file []byte) (record.Value, error) {
	if t.Decode == nil {
		return record.Value{}, fmt.Errorf("%T has no Decode function", t)
	}
	return t.Decode(file)
}

type noBudget struct{}

func (noBudget) Charge(int64) {}
