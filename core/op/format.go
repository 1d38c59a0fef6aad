package op

import "context"

// Format is a kind of file whose records are ranges of bytes. It knows only how to find and decode them. The
// built-in source package makes a Source of it, and does the listing, indexing and reading.
type Format struct {
	// Spec has the kind Reader, the Extensions, and only the format's own parameters.
	Spec Spec
	// Code is as in Operator.
	Code string
	// Bind takes the parameters, and may refuse them. It passes over those that Spec lacks.
	Bind func(Params) (FormatReader, error)
}

// FormatReader is a Format with its parameters set. It is safe for concurrent use.
type FormatReader interface {
	// Files returns the data files that a manifest lists, in order, as paths from its folder.
	Files(ctx context.Context, name string, manifest []byte) ([]string, error)
	// List adds all of a file's records, and returns what is needed to decode them besides their bytes.
	List(ctx context.Context, name string, file RecordFile) (header []byte, err error)
	// Run replaces each item's fields by those of its record. It gets the bytes `data` and `header`, and the int64 `row`.
	Kernel
}

// RecordFile is the content of a file whose records are being listed. After an error it is of no more use.
type RecordFile interface {
	Size() (int64, error)
	// ReadAt fills p, or as much of it as there is content from offset on.
	ReadAt(p []byte, offset int64) (int, error)
	// Add appends a record, which neither starts nor ends before the last one.
	Add(offset, length int64) error
}
