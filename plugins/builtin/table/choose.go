package table

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/members"
)

func fieldsParam() op.Param {
	return op.Param{Name: "fields", Type: op.Strings, Doc: "The fields to work on, as names or globs such as `dense_*`. `field` may name one instead."}
}

// choice is the fields that a step works on.
type choice struct {
	patterns []string
	// names are the fields that the schema shows. If open is set, each sample may have more that match.
	names []string
	open  bool
}

// bindChoice starts a step that reads the fields which its `fields` or its `field` names.
func bindChoice(spec op.Spec, cfg op.Config) (*op.Step, choice, error) {
	ch := choice{patterns: cfg.Params.Strings("fields")}
	if (len(ch.patterns) == 0) == (cfg.Field == "") {
		return nil, ch, op.BadParam("fields", "must name what the step works on, as in `fields: [age, \"count_*\"]`, unless `field` does")
	}
	if cfg.Field != "" {
		ch.patterns, cfg.Field = []string{cfg.Field}, ""
	}
	step, err := op.NewStep(spec, cfg)
	if err != nil {
		return nil, ch, err
	}
	ch.open = cfg.In.Open && slices.ContainsFunc(ch.patterns, isGlob)
	if ch.names, err = ch.among(cfg.In.Leaves().Names(), ch.open); err != nil {
		return nil, ch, &op.ParamError{Name: "fields", Err: err}
	}
	for _, name := range ch.names {
		if err := op.Expect(cfg.In, name, record.Type{}); err != nil {
			return nil, ch, &op.ParamError{Name: "fields", Err: err}
		}
	}
	step.Reads, step.Opaque = ch.names, ch.open
	return step, ch, nil
}

// in lists the chosen fields of a sample.
func (ch choice) in(c *op.Chunk, it *op.Item) ([]string, error) {
	if !ch.open {
		return ch.names, nil
	}
	var names []string
	for _, f := range it.Fields {
		if f.Value.HoldsStruct() {
			names = append(names, f.Value.Leaves(f.Name)...)
		} else {
			names = append(names, f.Name)
		}
	}
	chosen, err := ch.among(names, false)
	for _, name := range chosen {
		members.Add(&it.Sample, name, record.Member{}, false, c.Alloc)
	}
	return chosen, err
}

// among lists the chosen fields once each, in the order of the patterns. Partial says that fields are not all there are.
func (ch choice) among(fields []string, partial bool) (chosen []string, err error) {
	seen := map[string]bool{}
	for _, pattern := range ch.patterns {
		matches, err := matching(pattern, fields)
		switch {
		case err != nil:
			return nil, fmt.Errorf("the glob %q is malformed", pattern)
		case len(matches) > 0:
		case !isGlob(pattern):
			matches = []string{pattern}
		case !partial:
			return nil, fmt.Errorf("%q matches no field; there are %.200s", pattern, strings.Join(slices.SortedFunc(slices.Values(fields), compareNames), ", "))
		}
		for _, name := range matches {
			if !seen[name] {
				seen[name], chosen = true, append(chosen, name)
			}
		}
	}
	return chosen, nil
}

func isGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

// matching returns the field of that very name, or else those that the pattern matches or that are nested in it.
func matching(pattern string, fields []string) (matches []string, err error) {
	if slices.Contains(fields, pattern) {
		return []string{pattern}, nil
	}
	// A slash means nothing in a field's name, so a star must match it.
	flat := func(name string) string { return strings.ReplaceAll(name, "/", "\x00") }
	glob := strings.ReplaceAll(flat(pattern), "[!", "[^")
	for _, name := range fields {
		matched := strings.HasPrefix(name, pattern+".")
		if isGlob(pattern) {
			if matched, err = path.Match(glob, flat(name)); err != nil {
				return nil, err
			}
		}
		if matched && name != record.KeyField {
			matches = append(matches, name)
		}
	}
	slices.SortFunc(matches, compareNames)
	return matches, nil
}

// compareNames orders names by their text, and the numbers in them by value, so that I2 comes before I10.
func compareNames(a, b string) int {
	for x, y := a, b; x != "" && y != ""; {
		m, n := leadingDigits(x), leadingDigits(y)
		if m == 0 || n == 0 {
			m, n = 1, 1
			if x[0] != y[0] {
				return cmp.Compare(x[0], y[0])
			}
		}
		p, q := strings.TrimLeft(x[:m], "0"), strings.TrimLeft(y[:n], "0")
		if order := cmp.Or(cmp.Compare(len(p), len(q)), cmp.Compare(p, q)); order != 0 {
			return order
		}
		if x, y = x[m:], y[n:]; (x == "") != (y == "") {
			return cmp.Compare(len(x), len(y))
		}
	}
	return cmp.Compare(a, b)
}

func leadingDigits(s string) int { return len(s) - len(strings.TrimLeft(s, "0123456789")) }
