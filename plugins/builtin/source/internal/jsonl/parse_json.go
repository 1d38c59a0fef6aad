package jsonl

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/members"
	"github.com/cedar-engine/cedar-engine/internal/targets"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// Operator parses a field of each sample as the source parses a row.
func Operator() op.Operator {
	spec := op.Spec{
		Name: "parse_json", Kind: op.Map, Traits: op.Traits{Deterministic: true, Cost: 3},
		Doc: "Replaces a string or bytes field that holds a JSON object with that object's fields, made as `jsonl` makes them. " +
			"Each sample's own values decide their types.",
		Params: []op.Param{
			{Name: "columns", Type: op.Strings, Doc: "Keep only these keys, and those nested in them. One that a sample lacks is null. The default is all."},
			{Name: "prefix", Type: op.String, Default: "", Doc: "Goes before each new field's name. A new field replaces one of the same name."},
		},
		Reads: []op.Port{{Field: "json"}},
	}
	return op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
		step, err := op.NewStep(spec, cfg)
		if err != nil {
			return nil, err
		}
		p := parser{input: step.Reads[0], prefix: cfg.Params.String("prefix"), columns: cfg.Params.Strings("columns")}
		if cfg.Batched {
			return nil, errors.New("it works on single samples, so put it before `batch`")
		}
		if have, _ := cfg.In.Lookup(p.input); have.Kind == record.Tensor || have.Kind == record.List {
			return nil, op.Mismatch(p.input, have, record.Type{Kind: record.String})
		}
		// Only the data can say which fields there will be, so any that it may name loses its type.
		step.Opaque, step.Out = true, cfg.In.Without(slices.DeleteFunc(cfg.In.Names(), p.spares)...)
		step.Out.Open = true
		step.Kernel = op.Each(cfg.ID, p.parse)
		return step, nil
	}}
}

type parser struct {
	input, prefix string
	columns       []string
}

// spares reports whether a field is sure to stay as it is.
func (p parser) spares(name string) bool {
	path, prefixed := strings.CutPrefix(name, p.prefix)
	return name != p.input && (!prefixed || !column.Chosen(p.columns, path) && !leadsToColumn(p.columns, path) && !column.Chosen(p.columns, strings.TrimSuffix(path, "_")))
}

func (p parser) parse(c *op.Chunk, it *op.Item) error {
	v, err := it.Need(p.input)
	if err != nil {
		return err
	}
	if v.Kind != record.String && v.Kind != record.Bytes {
		return fmt.Errorf("field %q is %s, but the step needs a string or bytes", p.input, v.Kind)
	}
	t := tapes.Get().(*tape)
	defer tapes.Put(t)
	seen := newSurvey(p.columns)
	if err = t.parse(bytes.TrimPrefix(v.Data, []byte(stream.ByteOrderMark))); err == nil {
		err = seen.addRow(t.nodes)
	}
	if err != nil {
		return fmt.Errorf("field %q: %w", p.input, err)
	}
	layout, marks := newLayout(seen.fields(), p.prefix), v.Marks&^targets.Known
	it.Delete(p.input)
	(&members.Editor{Sample: &it.Sample}).Remove(p.input)
	for _, name := range p.columns {
		if !slices.ContainsFunc(layout.fields, func(f field) bool { return record.Within(f.path, name) || record.Within(name, f.path) }) {
			key, _, _ := strings.Cut(name, ".")
			it.Set(find.FieldName(p.prefix+key), record.Value{})
		}
	}
	if err := layout.set(it, builder{nodes: t.nodes, chunk: c, columns: p.columns}); err != nil || marks == 0 {
		return err
	}
	for _, name := range layout.names {
		it.Get(name).Marks = marks
	}
	return nil
}
