package plugintest

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/element"
)

// judge compares an outcome with what the case expects.
func (c *testCase) judge(kind op.Kind, got outcome) error {
	switch {
	case c.wantErr != "" && got.err == nil:
		return fmt.Errorf("it succeeded, but should fail with %q", c.wantErr)
	case c.wantErr != "" && !strings.Contains(got.err.Error(), c.wantErr):
		return fmt.Errorf("it should fail with %q, but failed with: %w", c.wantErr, got.err)
	case c.wantErr != "":
		return nil
	case got.err != nil:
		return got.err
	case len(got.samples) != len(c.want):
		return countError(kind == op.FlatMap || kind == op.Reader, len(got.samples), len(c.want))
	}
	for i, fields := range c.want {
		for _, want := range fields {
			err := want.check(&got.samples[i], c.tolerance)
			if err != nil && kind == op.FlatMap {
				return fmt.Errorf("in child %d, %w", i, err)
			} else if err != nil && kind == op.Reader {
				return fmt.Errorf("in sample %d, %w", i, err)
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

func countError(children bool, got, want int) error {
	switch {
	case children || got > 1 || want > 1:
		return fmt.Errorf("it gave %d samples, not %d", got, want)
	case got == 0:
		return errors.New("the sample was dropped, not kept")
	}
	return errors.New("the sample was kept, not dropped")
}

// expectation is a field that a result must have.
type expectation struct {
	record.Field
	// anyElements means that only a tensor's type and shape are given.
	anyElements bool
}

func (e expectation) check(s *record.Sample, tolerance float64) error {
	got, err := (&op.Item{Sample: *s}).Need(e.Name)
	if err != nil {
		return fmt.Errorf("in the result, %w", err)
	}
	want := e.Value
	if e.anyElements && got.DType == want.DType && got.Shape == want.Shape {
		want.Data = got.Data
	}
	return differ(e.Name, *got, want, tolerance)
}

// sameOutcome requires the same bits as an outcome that was no error.
func sameOutcome(got, want outcome) error {
	if got.err != nil {
		return fmt.Errorf("it failed: %w", got.err)
	}
	if len(got.samples) != len(want.samples) {
		return countError(false, len(got.samples), len(want.samples))
	}
	for i, sample := range want.samples {
		if have := len(got.samples[i].Fields); have != len(sample.Fields) {
			return fmt.Errorf("it has %d fields, not %d", have, len(sample.Fields))
		}
		for _, f := range sample.Fields {
			if err := (expectation{Field: f}).check(&got.samples[i], sameBits); err != nil {
				return err
			}
		}
	}
	return nil
}

// sameBits is the tolerance that tells 0 from -0, and one NaN from another.
const sameBits = -1

// differ describes the first difference between two values. A wanted value with no role takes any.
func differ(name string, got, want record.Value, tolerance float64) error {
	switch {
	case got.Kind != want.Kind || got.DType != want.DType || got.Shape != want.Shape:
		return fmt.Errorf("%s is %s, not %s", name, typeName(got), typeName(want))
	case want.Role != record.NoRole && got.Role != want.Role:
		return fmt.Errorf("%s has the role %s, not %s", name, got.Role, want.Role)
	case want.Kind == record.Struct:
		return differMembers(name, got, want, tolerance)
	case len(got.Items) != len(want.Items):
		return fmt.Errorf("%s has %d items, not %d", name, len(got.Items), len(want.Items))
	}
	for i := range want.Items {
		if err := differ(fmt.Sprintf("%s[%d]", name, i), got.Items[i], want.Items[i], tolerance); err != nil {
			return err
		}
	}
	if bytes.Equal(got.Data, want.Data) {
		return nil
	}
	if want.Kind == record.Tensor {
		return differElements(name, got, want, tolerance)
	}
	const shown = 60
	same := 0
	for same < min(len(got.Data), len(want.Data)) && got.Data[same] == want.Data[same] {
		same++
	}
	if same < shown/2 {
		return fmt.Errorf("%s is %.*q, not %.*q", name, shown, got.Data, shown, want.Data)
	}
	return fmt.Errorf("from byte %d on, %s is %.*q, not %.*q", same, name, shown, got.Data[same:], shown, want.Data[same:])
}

func differMembers(name string, got, want record.Value, tolerance float64) error {
	if have, wanted := memberNames(got), memberNames(want); !slices.Equal(have, wanted) {
		return fmt.Errorf("%s has the members %q, not %q", name, have, wanted)
	}
	for member, wanted := range want.Members() {
		if err := differ(name+"."+member, *got.Member(member), *wanted, tolerance); err != nil {
			return err
		}
	}
	return nil
}

func memberNames(v record.Value) (names []string) {
	for name := range v.Members() {
		names = append(names, name)
	}
	return names
}

func typeName(v record.Value) string {
	if v.Kind == record.Null {
		return "null"
	}
	return v.Type().String()
}

func differElements(name string, got, want record.Value, tolerance float64) error {
	first, count := 0, 0
	for i := want.Shape.Len() - 1; i >= 0; i-- {
		if bitsAt(got, i) != bitsAt(want, i) && !near(got, want, i, tolerance) {
			first, count = i, count+1
		}
	}
	if count == 0 {
		return nil
	}
	a := element.Exact(got, first)
	b := element.Exact(want, first)
	if want.Shape.Rank() == 0 {
		return fmt.Errorf("%s is %v, not %v", name, a, b)
	}
	index := make([]string, want.Shape.Rank())
	for d := len(index) - 1; d >= 0; d-- {
		index[d], first = fmt.Sprint(first%want.Shape.Dim(d)), first/want.Shape.Dim(d)
	}
	return fmt.Errorf("%s[%s] is %v, not %v (%d of %d elements differ)", name, strings.Join(index, ","), a, b, count, want.Shape.Len())
}

func near(got, want record.Value, i int, tolerance float64) bool {
	// Integers past 2^53 can differ and yet be the same float.
	if tolerance == sameBits || tolerance == 0 && !isFloat(want.DType) {
		return false
	}
	a := element.Float(got, i)
	b := element.Float(want, i)
	return math.Abs(a-b) <= tolerance || math.IsNaN(a) && math.IsNaN(b)
}
