package wasmhost

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	wf "github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmfile"
)

const (
	specsSection = "cedar.specs"
	maxSpecsSize = 1 << 20
)

// ErrNotStamped is the error of Specs for a module that has not been through Stamp. Load it instead.
var ErrNotStamped = errors.New("the module has no " + specsSection + " section; `cedar-engine plugin build` adds it")

// Specs reads the operators' Specs from a stamped module, without compiling or running it.
func Specs(module []byte) ([]op.Spec, error) {
	m, err := wf.Parse(module)
	if err != nil {
		return nil, err
	}
	text := m.Custom(specsSection)
	if text == nil {
		return nil, ErrNotStamped
	}
	specs, err := parseSpecs(text)
	markRandom(specs, m)
	return specs, err
}

// Stamp loads a module, which checks it, and returns it with its Specs in a custom section.
func Stamp(ctx context.Context, module []byte, options Options) ([]byte, error) {
	m, err := wf.Parse(module)
	if err != nil {
		return nil, err
	}
	m.Customs = slices.DeleteFunc(m.Customs, func(c wf.Custom) bool { return c.Name == specsSection })
	p, err := Load(ctx, m.Encode(), options)
	if err != nil {
		return nil, err
	}
	m.Customs = append(m.Customs, wf.Custom{Name: specsSection, Data: p.specsText})
	return m.Encode(), p.Close()
}

func parseSpecs(text []byte) ([]op.Spec, error) {
	var document struct {
		Operators []op.Spec `json:"operators"`
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&document); err != nil {
		return nil, fmt.Errorf("its specs are malformed, or need a newer engine: %w", err)
	}
	if len(document.Operators) == 0 {
		return nil, errors.New("it has no operators; in Rust put #[transform] before a function, and in Go call cedar.New at package level")
	}
	names := map[string]bool{}
	for _, spec := range document.Operators {
		if err := spec.Check(); err != nil {
			return nil, err
		}
		if err := checkSupported(spec); err != nil {
			return nil, fmt.Errorf("operator %s: %w", spec.Name, err)
		}
		if names[spec.Name] {
			return nil, fmt.Errorf("it has two operators named %s", spec.Name)
		}
		names[spec.Name] = true
	}
	return document.Operators, nil
}

func checkSupported(spec op.Spec) error {
	if spec.Kind == op.Reader {
		if err := checkSource(spec); err != nil {
			return err
		}
	} else if !slices.Contains([]op.Kind{op.Map, op.Filter, op.FlatMap, op.BatchMap}, spec.Kind) {
		return fmt.Errorf("this engine runs no Wasm operators of the kind %s", spec.Kind)
	}
	if spec.WithTargets {
		return errors.New("only a subprocess can have with_targets; declare the targets' fields, or be opaque")
	}
	for _, p := range spec.Params {
		if slices.Contains([]op.ParamType{op.Path, op.Paths, op.Steps, op.Sources}, p.Type) {
			return fmt.Errorf("a Wasm operator's parameter cannot have the type %s; a plugin reads files as assets", p.Type)
		}
	}
	for _, ports := range [][]op.Port{spec.Reads, spec.Writes} {
		for i, port := range ports {
			if hasPort(ports[:i], port.Field) {
				return fmt.Errorf("it declares the field %q twice", port.Field)
			}
		}
	}
	return nil
}

func hasPort(ports []op.Port, field string) bool {
	return slices.ContainsFunc(ports, func(p op.Port) bool { return p.Field == field })
}
