package parquet

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
)

// joined is a field over all files.
type joined struct {
	leaf
	file  int // the first to give it a type
	files int
	// reshaped means that the files disagree on the shape of its tensors.
	reshaped   bool
	shapeField string // as any file has it
}

func join(fields map[string]*joined, leaves []leaf, file int, listing *storage.Listing, columns []string) error {
	for _, l := range leaves {
		if !column.Chosen(columns, l.Name) {
			continue
		}
		f := fields[l.Name]
		switch {
		case f == nil:
			f = &joined{leaf: l, file: file}
			fields[l.Name] = f
		case f.Untyped:
			f.Type, f.Untyped, f.Nullable, f.file = l.Type, l.Untyped, true, file
		case !l.Untyped && l.Type != f.Type:
			both, ok := wider(f.Type, l.Type)
			if !ok {
				return fmt.Errorf("column %q is %s here, but %s in %s; make them agree, or leave it out of `columns`",
					l.Name, l.Declared(), f.Declared(), listing.Key(f.file))
			}
			if f.Type = both; both == l.Type {
				f.file = file
			}
		}
		f.Nullable = f.Nullable || l.Nullable || l.Untyped
		f.reshaped = f.reshaped || !f.Tensor.equal(l.Tensor)
		if l.Tensor != nil && l.Tensor.ShapeField != "" {
			f.shapeField = l.Tensor.ShapeField
		}
		f.files++
	}
	return nil
}
