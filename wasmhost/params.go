package wasmhost

import (
	"encoding/json"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// paramsSample gives parameters the form that cedar_setup takes.
func paramsSample(described []op.Param, params op.Params) (record.Sample, error) {
	var sample record.Sample
	for _, p := range described {
		if !params.Has(p.Name) {
			continue
		}
		v, err := paramValue(p.Type, params[p.Name])
		if err != nil {
			return sample, op.BadParam(p.Name, "cannot be passed to the plugin: %w", err)
		}
		sample.Set(p.Name, v)
	}
	return sample, nil
}

func paramValue(t op.ParamType, value any) (record.Value, error) {
	if t != op.Any {
		switch v := value.(type) {
		case bool:
			return record.NewScalar(v), nil
		case int64:
			return record.NewScalar(v), nil
		case float64:
			return record.NewScalar(v), nil
		case string:
			return record.NewString(v), nil
		case []int64:
			return record.NewTensor(v, len(v)), nil
		case []float64:
			return record.NewTensor(v, len(v)), nil
		case []string:
			items := make([]record.Value, len(v))
			for i, s := range v {
				items[i] = record.NewString(s)
			}
			return record.NewList(items), nil
		}
	}
	text, err := json.Marshal(value)
	return record.NewString(string(text)), err
}
