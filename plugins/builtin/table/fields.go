// Package table holds the operators that choose, rename, convert and test fields of any kind.
package table

import (
	"errors"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// Provider returns the operators.
func Provider() op.Provider {
	return op.Provider{Operators: []op.Operator{
		selectFields(), rename(), cast(), filter(), fillNull(), clip(), log1p(), hashBucket(), bucketize(), stack(),
	}}
}

// cheap are the traits of a step that hardly touches the payloads.
var cheap = op.Traits{Deterministic: true, Cost: 0.001}

// anyField is the port of an operator that has no usual field.
var anyField = []op.Port{{Field: "value"}}

// onField binds such an operator.
func onField(spec op.Spec, cfg op.Config) (*op.Step, error) {
	if cfg.Field == "" {
		return nil, errors.New("name the field that it works on, with `field: NAME` beside the operator")
	}
	return op.NewStep(spec, cfg)
}
