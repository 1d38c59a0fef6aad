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
	// the step, and an item that fails still gets its Key.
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
	// Blocks, if set, holds the first index of each run of samples that is best read together, in
	// rising order from 0. A shuffle then moves whole blocks, and samples only within a window.
	Blocks []int64
	// Parts, if set, cuts the indexes into consecutive ranges that take turns by weight. A pass then has
	// PassLen samples, or as many as the parts have together if that is 0.
	Parts   []Part
	PassLen int64
	// Shards, if set, says that the Dataset is Streamed and has this many. Len is then only an estimate.
	Shards int
}

// Part is one source of a mixture.
type Part struct {
	Len    int64
	Weight float64
}

// Anticipator is a Dataset with Blocks that can fetch them ahead of a shuffle.
type Anticipator interface {
	// Anticipate says that once any block of now is read, those of next will soon be. Each block is
	// given as the index of a sample in it. This is only a hint, and must return at once.
	Anticipate(now, next []int64)
}

// Versioned is a Dataset whose samples can be cached.
type Versioned interface {
	// Version returns, without reading the sample, a text that names it among all data anywhere and
	// changes whenever its content does: an absolute path, a size and a modification time, say.
	Version(ctx context.Context, index int64) (string, error)
}

// Streamed is a Dataset with no index, whose samples come only in their order within each shard.
// Its Read is never called.
type Streamed interface {
	// OpenShard starts at offset 0, or at one that a ShardReader of that shard has given. The context
	// bounds the reader's life.
	OpenShard(ctx context.Context, shard int, offset int64) (ShardReader, error)
}

// ShardReader reads one shard, for one goroutine at a time.
type ShardReader interface {
	// Next appends a segment to the chunk's items, filled as by Read, and returns the offset of the
	// next segment or io.EOF with the last one. A segment holds a few MB at most, or else one sample.
	// Where it ends must rest on nothing but the shard's content and where it starts. After any other
	// error the reader is of no more use; if that is marked Transient, a new one tries again.
	Next(c *Chunk, want func(field string) bool) (offset int64, err error)
	Close() error
}
