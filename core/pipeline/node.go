package pipeline

import (
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// node is a YAML node that knows its file, with aliases resolved.
type node struct {
	*yaml.Node
	file string
}

type entry struct {
	name       string
	key, value node
}

func (n node) pos() Pos { return Pos{n.file, n.Line, n.Column} }

func (n node) child(i int) node {
	c := n.Content[i]
	for c.Kind == yaml.AliasNode {
		c = c.Alias
	}
	return node{c, n.file}
}

func (n node) isNull() bool   { return n.Node == nil || n.ShortTag() == "!!null" }
func (n node) isScalar() bool { return !n.isNull() && n.Kind == yaml.ScalarNode }
func (n node) isList() bool   { return !n.isNull() && n.Kind == yaml.SequenceNode }
func (n node) isMap() bool    { return !n.isNull() && n.Kind == yaml.MappingNode }

// checkSize bounds the tree with its aliases expanded, so that later walks need no limits.
func (n node) checkSize(depth int, budget *int) error {
	if depth > maxDepth {
		return n.pos().Errorf("the document nests deeper than the limit of %d", maxDepth)
	}
	if *budget--; *budget < 0 {
		return n.pos().Errorf("the document has more than the limit of %d values", maxValues)
	}
	for i := range n.Content {
		if err := n.child(i).checkSize(depth+1, budget); err != nil {
			return err
		}
	}
	return nil
}

// items returns a list's items. A single value counts as a list of one.
func (n node) items() []node {
	if n.isNull() {
		return nil
	}
	if !n.isList() {
		return []node{n}
	}
	items := make([]node, len(n.Content))
	for i := range items {
		items[i] = n.child(i)
	}
	return items
}

// entries returns a map's entries in order, followed by those that its merge keys add.
func (n node) entries(what string) ([]entry, error) {
	if n.isNull() {
		return nil, nil
	}
	if !n.isMap() {
		return nil, n.pos().Errorf("%s must be a map of keys and values", what)
	}
	var entries, merged []entry
	seen := map[string]bool{}
	for i := 0; i < len(n.Content); i += 2 {
		e := entry{n.child(i).Value, n.child(i), n.child(i + 1)}
		switch {
		case e.key.ShortTag() == "!!merge":
			for _, source := range e.value.items() {
				more, err := source.entries("a merged value")
				if err != nil {
					return nil, err
				}
				merged = append(merged, more...)
			}
		case e.key.Kind != yaml.ScalarNode:
			return nil, e.key.pos().Errorf("a key must be a name")
		case n.Style&yaml.FlowStyle != 0 && e.key.Style == 0 && e.value.isNull() && e.value.Value == "" && strings.Contains(e.name, ":"):
			return nil, e.key.pos().Errorf("%q needs a space after the colon, or else it is one word", e.name)
		case seen[e.name]:
			return nil, e.key.pos().Errorf("the key %q appears twice", e.name)
		default:
			seen[e.name] = true
			entries = append(entries, e)
		}
	}
	for _, e := range merged {
		if !seen[e.name] {
			seen[e.name] = true
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// readers maps each allowed key of a map to the function that reads its value.
type readers map[string]func(node) error

func (n node) read(what string, r readers) error {
	entries, err := n.entries(what)
	if err != nil {
		return err
	}
	for _, e := range entries {
		read, ok := r[e.name]
		if !ok {
			var names []string
			for name := range r {
				names = append(names, name)
			}
			return &Error{e.key.pos(), op.Unknown("key", e.name, names)}
		}
		if e.value.isNull() {
			continue
		}
		if err := read(e.value); err != nil {
			return err
		}
	}
	return nil
}

func (n node) text(what string, dst *string) error {
	if !n.isScalar() || n.Value == "" {
		return n.pos().Errorf("%s must be a string that is not empty", what)
	}
	*dst = n.Value
	return nil
}

func (n node) texts(what string, dst *[]string) error {
	items := n.items()
	if slices.ContainsFunc(items, func(item node) bool { return !item.isScalar() }) {
		return n.pos().Errorf("%s must be a list of strings", what)
	}
	for _, item := range items {
		*dst = append(*dst, item.Value)
	}
	return nil
}

func (n node) flag(what string, dst *bool) error {
	if !n.isScalar() || n.ShortTag() != "!!bool" {
		return n.pos().Errorf("%s must be true or false", what)
	}
	return n.Decode(dst)
}

func (n node) count(what string, dst *int) error {
	const largest = 1 << 16
	if n.ShortTag() != "!!int" || n.Decode(dst) != nil || *dst < 1 || *dst > largest {
		return n.pos().Errorf("%s must be an integer from 1 to %d", what, largest)
	}
	return nil
}

func (n node) size(what string, dst *int64) error {
	size, err := humanize.ParseBytes(n.Value)
	if err != nil || size > math.MaxInt64/4 {
		return n.pos().Errorf("%s must be a size such as 512MiB or 4GiB, not %q", what, n.Value)
	}
	*dst = int64(size)
	return nil
}

// plain converts to nested []any and map[string]any. With asText, numbers and the like keep their
// spelling as strings, as a folder named 2024 or 007 needs.
func (n node) plain(asText bool) (any, error) {
	switch {
	case n.isNull():
		return nil, nil
	case n.isList():
		values := make([]any, len(n.Content))
		for i, item := range n.items() {
			var err error
			if values[i], err = item.plain(asText); err != nil {
				return nil, err
			}
		}
		return values, nil
	case n.isMap():
		entries, err := n.entries("a value")
		if err != nil {
			return nil, err
		}
		values := map[string]any{}
		for _, e := range entries {
			if values[e.name], err = e.value.plain(asText); err != nil {
				return nil, err
			}
		}
		return values, nil
	case asText || n.ShortTag() == "!!timestamp":
		return n.Value, nil
	}
	var value any
	if err := n.Decode(&value); err != nil {
		return nil, n.pos().Errorf("cannot read %q: %w", n.Value, err)
	}
	if i, ok := value.(int); ok {
		return int64(i), nil
	}
	return value, nil
}
