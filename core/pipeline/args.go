package pipeline

import (
	"errors"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// Args are a step's parameters as written, before they are checked against a Spec.
type Args struct {
	entries []entry
	// bare is a value written without a name, as in `batch: 64`. It goes to the first parameter.
	bare node
	// whole is the map of the entries. It is the value itself where the only parameter takes any value.
	whole node
	pos   Pos
}

func newArgs(n node, pos Pos) (Args, error) {
	if !n.isMap() {
		return Args{bare: n, pos: pos}, nil
	}
	entries, err := n.entries("parameters")
	return Args{entries: entries, whole: n, pos: pos}, err
}

// Params checks the arguments against their descriptions and fills in defaults.
func (a Args) Params(described []op.Param) (op.Params, error) {
	entries := a.entries
	if !a.bare.isNull() {
		if len(described) == 0 {
			return nil, a.bare.pos().Errorf("no parameters are taken here")
		}
		entries = []entry{{described[0].Name, a.bare, a.bare}}
	}
	if len(described) == 1 && described[0].Type == op.Any && a.whole.isMap() &&
		!slices.ContainsFunc(entries, func(e entry) bool { return e.name == described[0].Name }) {
		entries = []entry{{described[0].Name, a.whole, a.whole}}
	}
	raw := map[string]any{}
	for _, e := range entries {
		asText := slices.ContainsFunc(described, func(p op.Param) bool {
			return p.Name == e.name && slices.Contains([]op.ParamType{op.String, op.Strings, op.Path, op.Paths}, p.Type)
		})
		var err error
		if raw[e.name], err = e.value.plain(asText); err != nil {
			return nil, err
		}
	}
	params, err := op.NewParams(described, raw)
	if bad, ok := errors.AsType[*op.ParamError](err); ok && slices.Contains(siblingKeys, bad.Name) &&
		!slices.ContainsFunc(described, func(p op.Param) bool { return p.Name == bad.Name }) {
		return nil, a.posOf(err, a.pos).Errorf("`%s` goes beside the operator's name, not among its parameters", bad.Name)
	}
	if err != nil {
		return nil, &Error{a.posOf(err, a.pos), err}
	}
	return params, nil
}

// With returns the arguments with one parameter replaced or added. If the only argument was written
// without a name, the new one takes its place.
func (a Args) With(name string, value any) (Args, error) {
	var encoded yaml.Node
	if err := encoded.Encode(value); err != nil {
		return a, err
	}
	encoded.Line, encoded.Column = a.pos.Line, a.pos.Column
	given := node{&encoded, a.pos.File}
	others := slices.DeleteFunc(slices.Clone(a.entries), func(e entry) bool { return e.name == name })
	return Args{entries: append(others, entry{name, given, given}), pos: a.pos}, nil
}

// posOf is the place of the parameter that err names, or else fallback.
func (a Args) posOf(err error, fallback Pos) Pos {
	if bad, ok := errors.AsType[*op.ParamError](err); ok {
		for _, e := range a.entries {
			if e.name == bad.Name {
				return e.key.pos()
			}
		}
	}
	return fallback
}
