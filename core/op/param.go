package op

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
)

// ParamType is the type of a parameter.
type ParamType string

// The parameter types, and what Params holds for each. A list type also takes a single value.
const (
	Bool    ParamType = "bool"    // bool
	Int     ParamType = "int"     // int64
	Float   ParamType = "float"   // float64
	String  ParamType = "string"  // string
	Path    ParamType = "path"    // string: a location, which fingerprints leave out
	Ints    ParamType = "ints"    // []int64
	Floats  ParamType = "floats"  // []float64
	Strings ParamType = "strings" // []string
	Paths   ParamType = "paths"   // []string: locations
	Any     ParamType = "any"     // nested []any and map[string]any, for the operator to check
	Steps   ParamType = "steps"   // a Composite's steps, which Config.Compose binds
	Sources ParamType = "sources" // []any: other sources, each as in the document; fingerprints leave them out
)

// Param describes one parameter.
type Param struct {
	Name string    `json:"name"`
	Type ParamType `json:"type"`
	Doc  string    `json:"doc,omitzero"`
	// A parameter that is not Required and has no Default may be absent from Params.
	Required bool `json:"required,omitzero"`
	Default  any  `json:"default,omitzero"`
	// Min and Max bound each number, inclusively. Choices lists the allowed strings.
	Min     *float64 `json:"min,omitzero"`
	Max     *float64 `json:"max,omitzero"`
	Choices []string `json:"choices,omitzero"`
	// Asset marks a Path whose file is part of the step, and so goes with it to other machines. If the
	// path may name a folder, InFolder is the file in it that is meant. A step that reads several lists them
	// in FolderFiles instead, optional ones too.
	Asset       bool     `json:"-"`
	InFolder    string   `json:"-"`
	FolderFiles []string `json:"-"`
	// InData marks a source's parameter whose whole effect shows in its Dataset's Fingerprint and Versions,
	// as a choice of files does. Other fingerprints leave it out, so a checkpoint fits while the samples do.
	InData bool `json:"-"`
	// Resumable marks an operator's parameter that changes neither which samples come nor their order, and
	// that a resumed run may have to add: its default has changed, or an error asks for it. Fingerprints hold
	// it even at its default, and a checkpoint or a saved plan that was made without it still fits.
	Resumable bool `json:"-"`
	// Usual is the value that most data shows, for a parameter that is detected and so has no Default.
	// Fingerprints leave it out, so stating it keeps a checkpoint. A Dataset's Versions must tell the two apart.
	Usual any `json:"-"`
}

var paramTypes = map[ParamType]struct {
	phrase  string
	convert func(any) (any, bool)
}{
	Bool:    {"true or false", one(as[bool])},
	Int:     {"an integer", one(asInt)},
	Float:   {"a number", one(asFloat)},
	String:  {"a string", one(as[string])},
	Path:    {"a path", one(as[string])},
	Ints:    {"an integer or a list of integers", list(asInt)},
	Floats:  {"a number or a list of numbers", list(asFloat)},
	Strings: {"a string or a list of strings", list(as[string])},
	Paths:   {"a path or a list of paths", list(as[string])},
	Any:     {"any value", func(v any) (any, bool) { return v, true }},
	Steps:   {"a list of steps", one(as[[]any])},
	Sources: {"a list of sources", one(as[[]any])},
}

// Convert checks a value from YAML, JSON or Go against p, and returns it in the form that Params holds.
func (p Param) Convert(raw any) (any, error) {
	t := paramTypes[p.Type]
	v, ok := t.convert(raw)
	if !ok {
		text, err := json.Marshal(raw)
		if err != nil {
			text = fmt.Append(nil, raw)
		}
		return nil, fmt.Errorf("parameter %s must be %s, not %.60s", p.Name, t.phrase, text)
	}
	if numbers, ok := list(asFloat)(v); ok && p.Type != Any {
		for _, x := range numbers.([]float64) {
			if p.Min != nil && x < *p.Min {
				return nil, fmt.Errorf("parameter %s must be at least %v, not %v", p.Name, *p.Min, x)
			}
			if p.Max != nil && x > *p.Max {
				return nil, fmt.Errorf("parameter %s must be at most %v, not %v", p.Name, *p.Max, x)
			}
		}
	}
	if texts, ok := list(as[string])(v); ok && len(p.Choices) > 0 {
		for _, s := range texts.([]string) {
			if !slices.Contains(p.Choices, s) {
				return nil, fmt.Errorf("parameter %s: %w", p.Name, Unknown("value", s, p.Choices))
			}
		}
	}
	return v, nil
}

func as[T any](v any) (T, bool) {
	t, ok := v.(T)
	return t, ok
}

func asInt(v any) (int64, bool) {
	switch n := v.(type) {
	case int:
		return int64(n), true
	case int64:
		return n, true
	case float64:
		return int64(n), n == math.Trunc(n) && math.Abs(n) <= 1<<53
	}
	return 0, false
}

func asFloat(v any) (float64, bool) {
	if x, ok := v.(float64); ok {
		return x, !math.IsNaN(x) && !math.IsInf(x, 0)
	}
	n, ok := asInt(v)
	return float64(n), ok
}

func one[T any](convert func(any) (T, bool)) func(any) (any, bool) {
	return func(v any) (any, bool) { return convert(v) }
}

func list[T any](convert func(any) (T, bool)) func(any) (any, bool) {
	return func(v any) (any, bool) {
		items := boxed(v)
		out := make([]T, len(items))
		for i, item := range items {
			var ok bool
			if out[i], ok = convert(item); !ok {
				return nil, false
			}
		}
		return out, true
	}
}

func boxed(v any) []any {
	switch items := v.(type) {
	case []any:
		return items
	case []int:
		return box(items)
	case []int64:
		return box(items)
	case []float64:
		return box(items)
	case []string:
		return box(items)
	}
	return []any{v}
}

func box[T any](items []T) []any {
	out := make([]any, len(items))
	for i, item := range items {
		out[i] = item
	}
	return out
}

// ParamError is an error about one parameter, which lets a message point at it in the document.
type ParamError struct {
	Name string
	Err  error
}

func (e *ParamError) Error() string { return e.Err.Error() }
func (e *ParamError) Unwrap() error { return e.Err }

// BadParam is the error for a parameter that has the right type but a wrong value. The text follows
// the words "parameter NAME".
func BadParam(name, format string, args ...any) error {
	return &ParamError{name, fmt.Errorf("parameter %s %w", name, fmt.Errorf(format, args...))}
}

// NewParams checks raw values against their descriptions and fills in defaults. A nil value counts
// as absent.
func NewParams(described []Param, raw map[string]any) (Params, error) {
	names := make([]string, len(described))
	for i, p := range described {
		names[i] = p.Name
	}
	for _, name := range slices.Sorted(maps.Keys(raw)) {
		if !slices.Contains(names, name) {
			return nil, &ParamError{name, Unknown("parameter", name, names)}
		}
	}
	params := Params{}
	for _, p := range described {
		value := raw[p.Name]
		if value == nil {
			value = p.Default
		}
		if value == nil {
			if p.Required {
				return nil, BadParam(p.Name, "is required")
			}
			continue
		}
		var err error
		if params[p.Name], err = p.Convert(value); err != nil {
			return nil, &ParamError{p.Name, err}
		}
	}
	return params, nil
}
