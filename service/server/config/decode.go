package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// maxValues bounds the file with its aliases expanded.
const maxValues = 200_000

// decoder fills a Config by its yaml tags. Unlike yaml's own, it knows where each value stood, so
// that a later check can name the line. It refuses an unknown key: a misspelt `keys` would turn
// signatures off.
type decoder struct {
	file   string
	nodes  map[string]*yaml.Node // by key, such as tenants.vision.roots.0
	values int
}

// A type may have any of these methods.
type (
	reader interface {
		read(*decoder, *yaml.Node) error
	}
	defaulter interface{ setDefaults() }
	checker   interface{ check() error }
)

func newDecoder(file string) *decoder { return &decoder{file: file, nodes: map[string]*yaml.Node{}} }

func (d *decoder) locate(path string) Path {
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(d.file), path)
	}
	return Path(filepath.Clean(path))
}

// errorf blames a key that has been read.
func (d *decoder) errorf(key, format string, args ...any) error {
	return d.at(d.nodes[key], strings.TrimSpace(key+" "+fmt.Sprintf(format, args...)))
}

func (d *decoder) at(n *yaml.Node, text string) error {
	return fmt.Errorf("%s:%d:%d: %s", d.file, n.Line, n.Column, text)
}

func (d *decoder) document(text []byte, c *Config) error {
	tree, err := parseTree(text, d.file)
	if err != nil {
		return err
	}
	// A later version's keys would be reported as unknown.
	top := tree.Content[0]
	version := child(top, "version")
	if version == nil {
		return d.at(top, fmt.Sprintf("the file must have `version: %d`", Version))
	}
	if version.Value != strconv.Itoa(Version) {
		return d.at(version, fmt.Sprintf("the file has version %q, and this engine reads version %d", version.Value, Version))
	}
	return d.value("", top, reflect.ValueOf(c).Elem())
}

func parseTree(text []byte, file string) (*yaml.Node, error) {
	tree, stream := new(yaml.Node), yaml.NewDecoder(bytes.NewReader(text))
	err := stream.Decode(tree)
	if err == nil && stream.Decode(new(yaml.Node)) != io.EOF {
		err = errors.New("it must hold one YAML document, and has more after the first")
	} else if err == io.EOF || err == nil && tree.Content[0].Kind != yaml.MappingNode {
		err = fmt.Errorf("it must be a map that starts with `version: %d`", Version)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %s", file, strings.TrimPrefix(err.Error(), "yaml: "))
	}
	return tree, nil
}

// child returns the value of a map's key, or nil.
func child(n *yaml.Node, key string) *yaml.Node {
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		if n.Content[i].Value == key {
			return n.Content[i+1]
		}
	}
	return nil
}

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }

func (d *decoder) value(key string, n *yaml.Node, v reflect.Value) error {
	d.nodes[key] = n
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if d.values++; d.values > maxValues {
		return d.at(n, fmt.Sprintf("the file has more than the limit of %d values", maxValues))
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	var err error
	switch target := v.Addr().Interface().(type) {
	case reader:
		err = target.read(d, n)
	case *time.Duration:
		if *target, err = time.ParseDuration(n.Value); err != nil || *target < 0 {
			err = fmt.Errorf("must be a time such as 30s or 2h, not %q", n.Value)
		}
	case *time.Time:
		if n.Decode(target) != nil {
			err = fmt.Errorf("must be a time such as 2030-01-31T12:00:00Z, not %q", n.Value)
		}
	case *string, *int, *bool:
		if isNull(n) || n.Decode(target) != nil {
			err = fmt.Errorf("must be a %s", v.Kind())
		}
	default:
		return d.compound(key, n, v)
	}
	if err != nil {
		return d.errorf(key, "%v", err)
	}
	return nil
}

func (d *decoder) compound(key string, n *yaml.Node, v reflect.Value) error {
	if v.Kind() == reflect.Slice {
		return d.list(key, n, v)
	}
	target := v.Addr().Interface()
	if t, ok := target.(defaulter); ok {
		t.setDefaults()
	}
	if n.Kind != yaml.MappingNode && !isNull(n) {
		return d.errorf(key, "must be a map of keys and values")
	}
	seen := map[string]bool{}
	for i := 0; i < len(n.Content); i += 2 {
		name := n.Content[i]
		if seen[name.Value] {
			return d.at(name, fmt.Sprintf("the key %q appears twice", name.Value))
		}
		seen[name.Value] = true
		if err := d.entry(strings.TrimPrefix(key+"."+name.Value, "."), name, n.Content[i+1], v); err != nil {
			return err
		}
	}
	if t, ok := target.(checker); ok {
		if err := t.check(); err != nil {
			return d.errorf(key, "%v", err)
		}
	}
	return nil
}

func (d *decoder) entry(key string, name, n *yaml.Node, v reflect.Value) error {
	if v.Kind() == reflect.Map {
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		item := reflect.New(v.Type().Elem()).Elem()
		err := d.value(key, n, item)
		v.SetMapIndex(reflect.ValueOf(name.Value), item)
		return err
	}
	fields := map[string][]int{}
	for _, field := range reflect.VisibleFields(v.Type()) {
		if tag, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); field.IsExported() && !field.Anonymous && tag != "-" {
			fields[tag] = field.Index
		}
	}
	index, known := fields[name.Value]
	if !known {
		return d.at(name, op.Unknown("key", name.Value, slices.Collect(maps.Keys(fields))).Error())
	}
	if isNull(n) {
		return nil
	}
	return d.value(key, n, v.FieldByIndex(index))
}

// list takes a single value as a list of one.
func (d *decoder) list(key string, n *yaml.Node, v reflect.Value) error {
	items := n.Content
	if n.Kind != yaml.SequenceNode {
		items = []*yaml.Node{n}
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if err := d.value(key+"."+strconv.Itoa(i), item, v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}
