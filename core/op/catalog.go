package op

import (
	"fmt"
	"maps"
	"slices"
)

// Catalog is the operators and sources that a pipeline can name. The zero Catalog is empty.
type Catalog struct {
	operators map[string]Operator
	sources   map[string]Source
}

// Provider is a set of operators and sources: a built-in family or a loaded plugin.
type Provider struct {
	Operators []Operator
	Sources   []Source
}

// Add checks p's Specs and adds them. A prefix that is not empty goes before each name, with a dot.
func (c *Catalog) Add(prefix string, p Provider) error {
	if c.operators == nil {
		c.operators, c.sources = map[string]Operator{}, map[string]Source{}
	}
	for _, o := range p.Operators {
		if err := c.admit(prefix, &o.Spec); err != nil {
			return err
		}
		c.operators[o.Spec.Name] = o
	}
	for _, s := range p.Sources {
		if err := c.admit(prefix, &s.Spec); err != nil {
			return err
		}
		c.sources[s.Spec.Name] = s
	}
	return nil
}

func (c *Catalog) admit(prefix string, spec *Spec) error {
	if err := spec.Check(); err != nil {
		return err
	}
	if prefix != "" {
		spec.Name = prefix + "." + spec.Name
	}
	_, isOperator := c.operators[spec.Name]
	if _, isSource := c.sources[spec.Name]; isOperator || isSource {
		return fmt.Errorf("the name %q is taken", spec.Name)
	}
	return nil
}

// Operator finds an operator by name.
func (c *Catalog) Operator(name string) (Operator, bool) {
	o, ok := c.operators[name]
	return o, ok
}

// Source finds a source by name.
func (c *Catalog) Source(name string) (Source, bool) {
	s, ok := c.sources[name]
	return s, ok
}

// Specs lists the sources and then the operators, each by name.
func (c *Catalog) Specs() []Spec {
	var specs []Spec
	for _, name := range slices.Sorted(maps.Keys(c.sources)) {
		specs = append(specs, c.sources[name].Spec)
	}
	for _, name := range slices.Sorted(maps.Keys(c.operators)) {
		specs = append(specs, c.operators[name].Spec)
	}
	return specs
}
