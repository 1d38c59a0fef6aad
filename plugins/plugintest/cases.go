package plugintest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

const casesVersion = 1

type suite struct {
	assets map[string]string
	cases  []*testCase
	files  []string
}

type testCase struct {
	name, where     string
	operator, field string
	fields          map[string]string
	params          map[string]any
	input           record.Sample
	path            string // in place of input, for a source
	// want has an entry for each sample that should come out, unless wantErr is set.
	want      [][]expectation
	wantErr   string
	tolerance float64
}

// parser reads one file of cases.
type parser struct {
	path   string
	decode func([]byte) (record.Value, error)
	// budget is the number of values and elements that may still be made. Aliases and shapes can
	// describe far more than the file's size suggests.
	budget int
	files  []string // all that locate has returned
}

func loadCases(path string, decode func([]byte) (record.Value, error)) (*suite, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return (&parser{path: path, decode: decode, budget: maxElements}).parse(text)
}

func (p *parser) parse(text []byte) (*suite, error) {
	var doc yaml.Node
	if err := yaml.Unmarshal(text, &doc); err != nil {
		return nil, fmt.Errorf("%s: %w", p.path, err)
	}
	if len(doc.Content) == 0 {
		return nil, fmt.Errorf("%s is empty; it needs `version: %d` and a list of `cases`", p.path, casesVersion)
	}
	root := doc.Content[0]
	keys, err := p.mapping(root, "version", "assets", "cases")
	if err != nil {
		return nil, err
	}
	if v := keys["version"]; v == nil || v.Value != fmt.Sprint(casesVersion) {
		return nil, p.errorf(root, "this engine reads cases that start with `version: %d`", casesVersion)
	}
	list := keys["cases"]
	if list == nil || list.Kind != yaml.SequenceNode || len(list.Content) == 0 {
		return nil, p.errorf(root, "`cases` must be a list of at least one case")
	}
	s := &suite{cases: make([]*testCase, len(list.Content))}
	if err := p.scalar(keys["assets"], &s.assets, "a map of names to paths"); err != nil {
		return nil, err
	}
	for name, path := range s.assets {
		s.assets[name] = p.locate(path)
	}
	for i, node := range list.Content {
		if s.cases[i], err = p.testCase(resolve(node), i); err != nil {
			return nil, err
		}
	}
	s.files = p.files
	return s, nil
}

// locate resolves a path that is relative to the cases' file.
func (p *parser) locate(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(p.path), path)
	}
	p.files = append(p.files, path)
	return path
}

func (p *parser) testCase(node *yaml.Node, index int) (*testCase, error) {
	keys, err := p.mapping(node, "name", "operator", "params", "field", "fields", "seed", "input", "path",
		"output", "children", "samples", "dropped", "error", "tolerance")
	if err != nil {
		return nil, err
	}
	c := &testCase{name: fmt.Sprintf("case %d", index+1), where: fmt.Sprintf("%s:%d", p.path, node.Line)}
	var dropped bool
	if err := errors.Join(
		p.scalar(keys["name"], &c.name, "a string"), p.scalar(keys["operator"], &c.operator, "a string"),
		p.scalar(keys["field"], &c.field, "a string"), p.scalar(keys["fields"], &c.fields, "a map of names"),
		p.scalar(keys["params"], &c.params, "a map of parameters"),
		p.scalar(keys["seed"], &c.input.Seed, "a whole number"), p.scalar(keys["tolerance"], &c.tolerance, "a number"),
		p.scalar(keys["error"], &c.wantErr, "a string"), p.scalar(keys["dropped"], &dropped, "true or false"),
	); err != nil {
		return nil, err
	}
	if !(c.tolerance >= 0) {
		return nil, p.errorf(keys["tolerance"], "a tolerance cannot be negative")
	}
	results := slices.DeleteFunc([]string{"output", "children", "samples", "dropped", "error"}, func(key string) bool { return keys[key] == nil })
	if (keys["input"] == nil) == (keys["path"] == nil) || len(results) != 1 || results[0] == "error" && c.wantErr == "" {
		return nil, p.errorf(node, "a case needs `input`, and one of `output`, `children`, `dropped` and `error`; a source's needs `path`, and `samples` or `error`")
	}
	if keys["path"] != nil {
		err = p.sourcePath(keys["path"], c)
	} else {
		err = p.input(keys["input"], c)
	}
	if err != nil {
		return nil, err
	}
	switch results[0] {
	case "output":
		err = p.expect(c, keys["output"])
	case "children", "samples":
		list := keys[results[0]]
		if list.Kind != yaml.SequenceNode {
			return nil, p.errorf(list, "`%s` must be a list of samples", results[0])
		}
		err = p.expect(c, list.Content...)
	case "dropped":
		if !dropped {
			c.want = [][]expectation{nil}
		}
	}
	return c, err
}

func (p *parser) input(node *yaml.Node, c *testCase) error {
	fields, err := p.fields(node)
	c.input.Key = fmt.Sprintf("%q", c.name)
	for _, f := range fields {
		switch {
		case f.anyElements:
			return p.errorf(node, "field %q is an input, so it needs elements and not `any`", f.Name)
		case f.Name == record.KeyField && f.Value.Kind == record.String:
			c.input.Key = string(f.Value.Data)
		default:
			c.input.Fields = append(c.input.Fields, f.Field)
		}
	}
	return err
}

func (p *parser) expect(c *testCase, samples ...*yaml.Node) error {
	for _, node := range samples {
		fields, err := p.fields(resolve(node))
		if err != nil {
			return err
		}
		c.want = append(c.want, fields)
	}
	return nil
}

func (p *parser) fields(node *yaml.Node) ([]expectation, error) {
	if _, err := p.mapping(node); err != nil {
		return nil, err
	}
	var fields []expectation
	for pair := range slices.Chunk(node.Content, 2) {
		v, err := p.value(resolve(pair[1]), 0)
		if err != nil {
			return nil, err
		}
		anyElements := v.Kind == record.Tensor && v.Shape.Len() > 0 && v.Data == nil
		fields = append(fields, expectation{record.Field{Name: pair[0].Value, Value: v}, anyElements})
	}
	return fields, nil
}

// mapping returns a map's values by key. If any valid keys are given, it refuses others.
func (p *parser) mapping(node *yaml.Node, valid ...string) (map[string]*yaml.Node, error) {
	if node.Kind != yaml.MappingNode {
		return nil, p.errorf(node, "expected a map of names to values")
	}
	keys := map[string]*yaml.Node{}
	for pair := range slices.Chunk(node.Content, 2) {
		name := pair[0].Value
		if len(valid) > 0 && !slices.Contains(valid, name) {
			return nil, p.errorf(pair[0], "%w", op.Unknown("key", name, valid))
		}
		if keys[name] != nil {
			return nil, p.errorf(pair[0], "%q appears twice", name)
		}
		keys[name] = resolve(pair[1])
	}
	return keys, nil
}

// scalar decodes a node that may be absent.
func (p *parser) scalar(node *yaml.Node, into any, want string) error {
	if node != nil && node.Decode(into) != nil {
		return p.errorf(node, "expected %s", want)
	}
	return nil
}

func (p *parser) errorf(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d:%d: %w", p.path, node.Line, node.Column, fmt.Errorf(format, args...))
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
