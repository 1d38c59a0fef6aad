package fields

import (
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

func selectFields() op.Operator {
	spec := op.Spec{
		Name: "select", Kind: op.Map, Traits: cheap,
		Doc:    "Keeps only the named fields. The others are never read, and steps that only make them never run.",
		Params: []op.Param{{Name: "fields", Type: op.Strings, Required: true, Doc: "The fields to keep. The key always stays."}},
	}
	return op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
		step, err := op.NewStep(spec, cfg)
		if err != nil {
			return nil, err
		}
		step.Out, step.Forwards = record.Schema{}, true
		for _, name := range cfg.Params.Strings("fields") {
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
		return step, nil
	}}
}
