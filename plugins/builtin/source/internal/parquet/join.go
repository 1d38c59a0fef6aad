package parquet

import (
	"cmp"
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
)

// joined is a field over all files.
type joined struct {
	leaf
	file  int // the first to give it a type
	files int
	order int // among the leaves, as they first appear
	// nested means that it is a part of a nested field, and shadowed that other files have a struct in its place.
	nested, shadowed bool
	// reshaped means that the files disagree on the shape of its tensors.
	reshaped   bool
	shapeField string      // as any file has it
	labels     *labelField // if the files differ in its classes
}

func join(fields map[string]*joined, leaves []leaf, file int, listing *storage.Listing, columns []string) error {
	if err := checkNames(leaves, columns); err != nil {
		return err
	}
	for _, l := range leaves {
		if !column.Chosen(columns, l.Name) {
			continue
		}
		f := fields[l.Name]
		if f == nil {
			f = &joined{leaf: l, file: file, order: len(fields)}
			fields[l.Name] = f
		}
		// A column with no values has whatever type its writer fell back on.
		f.Nullable = f.Nullable || l.Nullable || l.Untyped || (f.AllNull || l.AllNull) && f.Type != l.Type
		switch {
		case f.Untyped || f.AllNull && !l.AllNull:
			f.Structs = l.Structs
			f.Type, f.Clock, f.Untyped, f.AllNull, f.file = l.Type, l.Clock, l.Untyped, l.AllNull, file
		case !l.AllNull && !f.widen(&l, file):
			return fmt.Errorf("column %q is %s here, but %s in %s; make them agree, or leave it out of `columns`",
				l.Name, l.describe(), f.describe(), listing.Key(f.file))
		}
		f.reshaped = f.reshaped || !f.Tensor.equal(l.Tensor)
		if l.Tensor != nil && l.Tensor.ShapeField != "" {
			f.shapeField = l.Tensor.ShapeField
		}
		f.PathField = cmp.Or(f.PathField, l.PathField)
		f.JSON = f.JSON || l.JSON
		f.files++
	}
	return nil
}

// widen makes the field hold a file's values too, in the finer of their units, if it can.
func (f *joined) widen(l *leaf, file int) bool {
	both, ok := wider(f.Type, l.Type)
	if !ok || f.Clock.Counts != l.Clock.Counts {
		return false
	}
	if f.Clock != l.Clock {
		both.DType, f.Clock.Unit = record.Int64, min(f.Clock.Unit, l.Clock.Unit)
	}
	if both != f.Type && both == l.Type {
		f.file = file
	}
	f.Type = both
	return true
}

func (l *leaf) describe() string {
	if l.Clock.Counts == "" {
		return l.Declared().String()
	}
	return fmt.Sprintf("%s (%s)", l.Clock.Counts, l.Declared())
}
