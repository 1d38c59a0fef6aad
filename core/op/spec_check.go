package op

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/record"
)

var validName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*(\.[A-Za-z_][A-Za-z0-9_]*)*$`)

// Check reports the first fault of a Spec, which may come from an untrusted plugin.
func (s Spec) Check() error {
	if !validName.MatchString(s.Name) {
		return fmt.Errorf("%q is not a valid operator name: use letters, digits and underscores", s.Name)
	}
	if err := s.check(); err != nil {
		return fmt.Errorf("operator %s: %w", s.Name, err)
	}
	return nil
}

func (s Spec) check() error {
	kinds := []Kind{Map, Filter, FlatMap, BatchMap, Composite, Stream, Reader}
	if !slices.Contains(kinds, s.Kind) {
		return fmt.Errorf("unknown kind %q", s.Kind)
	}
	if s.Kind == Filter && len(s.Writes) > 0 {
		return errors.New("a filter cannot write fields")
	}
	if s.Cost < 0 || math.IsNaN(s.Cost) || math.IsInf(s.Cost, 0) {
		return fmt.Errorf("its cost is %v, but must be a positive number", s.Cost)
	}
	for _, port := range slices.Concat(s.Reads, s.Writes) {
		if port.Field == "" || port.Field == record.KeyField {
			return fmt.Errorf("%q cannot be declared as a field", port.Field)
		}
		if port.Optional && !slices.ContainsFunc(s.Reads, func(read Port) bool { return read.Optional && read.Field == port.Field }) {
			return fmt.Errorf("field %q is optional where it is written, so it must be read as optional too", port.Field)
		}
		outOfRange := func(d int) bool { return d < record.AnyDim || d > math.MaxInt32 }
		if len(port.Shape) > record.MaxRank || slices.ContainsFunc(port.Shape, outOfRange) {
			return fmt.Errorf("field %q has the impossible shape %v", port.Field, port.Shape)
		}
	}
	if s.MovesPixels && (s.Pointwise || s.Kind == Filter) {
		return errors.New("neither a filter nor a pointwise operator moves pixels")
	}
	if s.Warp {
		if err := s.checkWarp(); err != nil {
			return err
		}
	}
	for i, p := range s.Params {
		if !validName.MatchString(p.Name) || slices.ContainsFunc(s.Params[:i], func(q Param) bool { return q.Name == p.Name }) {
			return fmt.Errorf("the parameter name %q is not valid, or appears twice", p.Name)
		}
		if _, ok := paramTypes[p.Type]; !ok {
			return fmt.Errorf("parameter %s has the unknown type %q", p.Name, p.Type)
		}
		if p.Default != nil {
			if _, err := p.Convert(p.Default); err != nil {
				return fmt.Errorf("the default of %w", err)
			}
		}
	}
	return nil
}
