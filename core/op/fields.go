package op

import "context"

// FieldLister is a Dataset that may know some fields of all its samples without reading those, as a dataset of
// images knows its labels. Steps that choose samples by a field ask it first.
type FieldLister interface {
	// ListFields returns a Dataset whose Read cheaply gives the keys and these fields, or nil if it has none.
	// That needs no Close.
	ListFields(ctx context.Context, fields []string) (Dataset, error)
}
