package op

import (
	"context"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// Source is something that a pipeline can read from.
type Source struct {
	// Spec has the kind Reader. Its Writes are the fields that every sample has, and Opaque says
	// that there may be others. Steps are checked against those before the source is opened.
	Spec Spec
	// Code is as in Operator.
	Code string
	// Open lists or indexes the data. The context bounds only the call.
	Open func(ctx context.Context, params Params, env Env) (Dataset, error)
}

// Dataset is an opened source. It is safe for concurrent use.
type Dataset interface {
	Info() DatasetInfo
	// Read fills the Key and Fields of each live item from its Index, with payloads from c.Alloc.
	// It need fill only the fields that want accepts. Errors are as in Kernel, with SourceStep as
	// the step, and an item that fails still gets its Key. Of a sample that is loaded in a segment,
	// Read is asked only for the Key and Metadata. It is never called if the Dataset is streamed.
	Read(ctx context.Context, c *Chunk, want func(field string) bool) error
	Close() error
}

// SourceStep is the step id under which a Dataset fails an item.
const SourceStep = "source"

// DatasetInfo describes a Dataset.
type DatasetInfo struct {
	Len    int64
	Schema record.Schema
	// Fingerprint identifies the samples and their order, but neither their location nor file times.
	// A checkpoint fits only the same Fingerprint.
	Fingerprint string
	// Classes names the labels, where the source has names.
	Classes []string
	// LabelField is the field whose numbers Classes names. Empty means "label".
	LabelField string
	// Metadata lists the fields that Read gives with no I/O. A filter on those runs at indexing.
	Metadata []string
	// Computes means that Read is mostly CPU work, as user code is, rather than waiting for storage.
	Computes bool
	// Random means that Read draws from each item's Seed. The executor then sets that before Read,
	// from the Index.
	Random bool
	// Segments, if set, lists the samples that belong together, by rising First. The Dataset is then Segmented.
	Segments []Extent
	// Columnar says that the segments implement that interface.
	Columnar bool
	// Gathered says that the Dataset is a Gatherer.
	Gathered bool
	// Alternatives are other segments of the same samples. A checkpoint that has the Fingerprint of one
	// resumes with that in place of Segments.
	Alternatives []Alternative
	// Shards, if set, says that the Dataset is streamed: it has no index, but this many shards, whose
	// segments are found by loading one after the other. It is then Segmented, and Len only an estimate, or 0.
	Shards int
	// ShareRows lets lanes that outnumber the shards each read all of those, and take turns at their rows.
	ShareRows bool
	// PerRank says that the shards hold only this rank's samples, so that they are dealt to its own lanes.
	PerRank bool
	// Hints tell whoever asks for the plan what the source costs.
	Hints []string
	// Parts, if set, cuts the indexes or the shards into consecutive ranges that take turns by weight. A pass
	// then has PassLen samples, or as many as the parts have together if that is 0. If they are streamed, it goes on
	// until each has been read through.
	Parts   []Part
	PassLen int64
}

// Extent is the range of indexes in one segment. A shuffle moves whole segments, and samples only within
// a window of a few. Ranks get whole segments.
type Extent struct {
	First, Len int64
	// Scatter lets a shuffle treat the samples as if they were in no segment, though they are loaded as one.
	Scatter bool
	// Direct says that Read gives the samples, and that the segment only shapes their order.
	Direct bool
}

// Alternative is one of DatasetInfo.Alternatives.
type Alternative struct {
	Fingerprint string
	Segments    []Extent
}

// Part is one source of a mixture.
type Part struct {
	Len int64
	// Weight is 0 in all streamed parts if none was given. They then take turns by Len, and none repeats within a pass.
	Weight float64
	Shards int
}

// Versioned is a Dataset whose samples can be cached.
type Versioned interface {
	// Version returns, without reading the sample, a text that names it among all data anywhere and
	// changes whenever its content does: an absolute path, a size and a modification time, say.
	Version(ctx context.Context, index int64) (string, error)
}
