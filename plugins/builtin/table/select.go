package table

import (
	"maps"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

func selectFields() op.Operator {
	spec := op.Spec{
		Name: "select", Kind: op.Map, Traits: cheap,
		Doc:    "Keeps only the named fields. The others are never read, and steps that only make them never run.",
		Params: []op.Param{{Name: "fields", Type: op.Strings, Required: true, Doc: "The fields to keep. The name of a nested object keeps all its fields. The key always stays."}},
	}
	return op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
		step, err := op.NewStep(spec, cfg)
		if err != nil {
			return nil, err
		}
		step.Out, step.Forwards = record.Schema{}, true
		for _, name := range withMembers(cfg.In, cfg.Params.Strings("fields")) {
			if name == record.KeyField {
				continue
			}
			if err := op.Expect(cfg.In, name, record.Type{}); err != nil {
				return nil, &op.ParamError{Name: "fields", Err: err}
			}
			step.Reads, step.Out = append(step.Reads, name), step.Out.With(name, cfg.In.Fields[name])
		}
		step.Kernel = op.Each(cfg.ID, func(_ *op.Chunk, it *op.Item) error {
			for _, name := range step.Reads {
				if _, err := it.Need(name); err != nil {
					return err
				}
			}
			it.Fields = slices.DeleteFunc(it.Fields, func(f record.Field) bool { return !slices.Contains(step.Reads, f.Name) })
			return nil
		})
		step.Columns = func(_ *op.Chunk, t *op.Table) bool {
			maps.DeleteFunc(t.Columns, func(name string, _ record.Column) bool { return !slices.Contains(step.Reads, name) })
			return len(t.Columns) == len(step.Out.Fields)
		}
		return step, nil
	}}
}

// withMembers replaces each name that is no field, but holds some as meta holds meta.url, by those.
func withMembers(in record.Schema, names []string) (fields []string) {
	for _, name := range names {
		members := slices.DeleteFunc(slices.Clone(in.Names()), func(field string) bool { return !strings.HasPrefix(field, name+".") })
		if _, isField := in.Fields[name]; isField || len(members) == 0 {
			members = []string{name}
		}
		fields = append(fields, members...)
	}
	return fields
}
