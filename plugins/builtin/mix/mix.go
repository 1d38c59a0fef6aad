// Package mix holds the source that draws from several others by weight.
package mix

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/classes"
)

const name = "mix"

// Provider returns the mix source, which finds the sources that it holds in catalog.
func Provider(catalog *op.Catalog) op.Provider {
	spec := op.Spec{
		Name: name, Kind: op.Reader, Opaque: true,
		Doc: "Draws from several sources by weight. Each goes through all its samples before it repeats one, and carries on " +
			"from epoch to epoch. Labels are joined by their classes' names. A key starts with its source's number, as in `0/a.jsonl:7`.",
		Params: []op.Param{
			{Name: "sources", Type: op.Sources, Required: true, Doc: "The sources."},
			{Name: "weights", Type: op.Floats, Min: new(0.0), Doc: "Each source's share of the samples. By default, its size."},
			{Name: "samples", Type: op.Int, Min: new(1.0), Max: new(float64(1 << 40)), Doc: "Samples in an epoch. By default, as many as the sources have together."},
			classes.Param("The classes' names, in the order of their labels. By default the sources' own are joined. Labels that have no names count as numbered so."),
		},
	}
	return op.Provider{Sources: []op.Source{{Spec: spec, Open: func(ctx context.Context, p op.Params, env op.Env) (op.Dataset, error) {
		entries, weights := p["sources"].([]any), p.Floats("weights")
		if len(entries) == 0 {
			return nil, op.BadParam("sources", "is empty")
		}
		if p.Has("weights") && (len(weights) != len(entries) || slices.Max(weights) == 0) {
			return nil, op.BadParam("weights", "needs a number for each of the %d sources, and not all zero", len(entries))
		}
		given, err := classes.Given(p)
		if err != nil {
			return nil, err
		}
		// Folders that disagree are joined here, so only the result is held against those outside.
		m, inner := &mixture{}, env
		inner.Notes = nil
		for i, entry := range entries {
			part, err := open(ctx, catalog, entry, inner)
			if err != nil {
				return nil, errors.Join(&op.ParamError{Name: "sources", Err: fmt.Errorf("source %d: %w", i, err)}, m.Close())
			}
			m.parts = append(m.parts, part)
			if isStreamed(part) != isStreamed(m.parts[0]) {
				return nil, errors.Join(op.BadParam("sources", "must all be streamed or all have indexes, but sources 0 and %d differ; set `stream` alike", i), m.Close())
			}
		}
		if err := checkKeypoints(m.parts); err != nil {
			return nil, errors.Join(err, m.Close())
		}
		names, labellers, err := joinClasses(m.parts, given)
		if err != nil {
			return nil, errors.Join(err, m.Close())
		}
		m.labellers = labellers
		m.describe(weights, int64(p.Int("samples")), names)
		if err := m.checkSiblings(ctx, env.Notes, given != nil); err != nil {
			return nil, errors.Join(err, m.Close())
		}
		return m, nil
	}}}}
}

func isStreamed(d op.Dataset) bool { return d.Info().Shards > 0 }

func open(ctx context.Context, catalog *op.Catalog, entry any, env op.Env) (op.Dataset, error) {
	written, _ := entry.(map[string]any)
	for kind, args := range written {
		if len(written) > 1 {
			break
		}
		if kind == name {
			return nil, errors.New("one mix cannot hold another; list its sources in the outer one, with the products of their shares as `weights`")
		}
		source, known := catalog.Source(kind)
		if !known {
			return nil, op.Unknown("source", kind, sourceNames(catalog))
		}
		raw, named := args.(map[string]any)
		if !named && len(source.Spec.Params) > 0 {
			raw = map[string]any{source.Spec.Params[0].Name: args}
		}
		params, err := op.NewParams(source.Spec.Params, raw)
		if err != nil {
			return nil, err
		}
		return source.Open(ctx, params, env)
	}
	return nil, errors.New("it must be one name with its parameters, such as `jsonl: {path: a.jsonl}`")
}

func sourceNames(catalog *op.Catalog) (names []string) {
	for _, spec := range catalog.Specs() {
		if spec.Kind == op.Reader && spec.Name != name {
			names = append(names, spec.Name)
		}
	}
	return names
}
