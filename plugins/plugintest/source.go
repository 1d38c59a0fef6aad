package plugintest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"

	"go.yaml.in/yaml/v3"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// asOperator presents a source as a map from a record's index to its sample, so that the operators' checks apply.
func (in *instance) asOperator(ctx context.Context, source op.Source) op.Operator {
	return op.Operator{Spec: source.Spec, Bind: func(cfg op.Config) (*op.Step, error) {
		dataset, err := source.Open(ctx, cfg.Params, cfg.Env)
		if err != nil {
			return nil, err
		}
		in.datasets = append(in.datasets, dataset)
		read := func(ctx context.Context, c *op.Chunk) error {
			for it := range c.Live() {
				it.Index, it.Fields = record.Elements[int64](it.Fields[0].Value)[0], nil
			}
			return dataset.Read(ctx, c, func(string) bool { return true })
		}
		return &op.Step{ID: op.SourceStep, Kind: op.Map, Opaque: true, Out: dataset.Info().Schema, Kernel: op.KernelFunc(read), Impl: dataset}, nil
	}}
}

// readSource shows each the records of some paths, a chunk at a time, and keeps a few for the checks.
func (s *session) readSource(ctx context.Context, name string, paths []string, params map[string]any, each func(outcome)) error {
	const chunk = 1024
	given := map[string]any{}
	maps.Copy(given, params)
	given["path"] = paths
	t, err := s.trialFor(use{operator: name, params: given})
	if err != nil {
		return err
	}
	n := t.Impl.(op.Dataset).Info().Len
	for first := int64(0); first < n && ctx.Err() == nil; first += chunk {
		inputs := make([]record.Sample, min(chunk, n-first))
		for i := range inputs {
			inputs[i].Key = fmt.Sprint("record ", first+int64(i))
			inputs[i].Set("index", record.NewScalar(first+int64(i)))
		}
		for i, got := range t.run(ctx, inputs...) {
			if got.err == nil && len(t.inputs) < maxTrialInputs {
				t.inputs, t.first = append(t.inputs, inputs[i]), append(t.first, got)
			} else if got.err != nil {
				got.err = fmt.Errorf("%s: %w", inputs[i].Key, got.err)
			}
			each(got)
		}
	}
	return ctx.Err()
}

// runSourceCase gives all samples of a case's path, with their keys as a field, or the first error.
func (s *session) runSourceCase(ctx context.Context, name string, c *testCase) (all outcome) {
	err := s.readSource(ctx, name, []string{c.path}, c.params, func(got outcome) {
		if all.err == nil {
			all.err = got.err
		}
		for _, sample := range got.samples {
			sample = sample.Share()
			sample.Set(record.KeyField, record.NewString(sample.Key))
			all.samples = append(all.samples, sample)
		}
	})
	all.err = errors.Join(err, all.err)
	return all
}

// allRecords is all for a source, which is given the paths as they are.
func (r *fileRun) allRecords(ctx context.Context, paths []string) {
	err := r.readSource(ctx, r.spec.Name, paths, r.params, func(got outcome) {
		r.samples++
		if got.err != nil {
			r.fail(got.err)
		}
	})
	if err != nil {
		r.fail(err)
	}
	r.finish()
}

// sourcePath reads a case's `path`, and notes the files below it.
func (p *parser) sourcePath(node *yaml.Node, c *testCase) error {
	if err := p.scalar(node, &c.path, "a file or a folder"); err != nil {
		return err
	}
	root := p.locate(c.path)
	p.files = p.files[:len(p.files)-1]
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			p.files = append(p.files, path)
		}
		return err
	})
	if err == nil {
		c.path, err = filepath.Abs(root)
	}
	if err != nil {
		return p.errorf(node, "%w", err)
	}
	return nil
}
