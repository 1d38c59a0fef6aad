// Package engine runs input pipelines from Go. It assembles the core, the built-in operators and the
// hosts of plugins: Load a document, Open it, and call Next.
package engine

import (
	"context"
	"errors"
	"io"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
)

// Version is the release. The wheels take theirs from here, and `make generate` copies it to the Python package.
const Version = "0.1.0"

type (
	// Document is a parsed pipeline.
	Document = pipeline.Document
	// Options say how to run a pipeline. The zero value leaves everything automatic.
	Options = core.Options
	// Allocator supplies the memory that batches are delivered in.
	Allocator = core.Allocator
	// Batch is what a Loader delivers.
	Batch = core.Batch
	// Stats count what a Loader has done.
	Stats = core.Stats
	// Explanation says what the optimizer chose, and why.
	Explanation = core.Explanation
	// PreviewOptions choose the samples that Preview shows.
	PreviewOptions = core.PreviewOptions
	// Trace is one sample's way through the steps.
	Trace = core.Trace
	// Digest is a SHA-256 over batches.
	Digest = core.Digest
	// DocumentError is a fault of the pipeline or of the options.
	DocumentError = pipeline.Error
	// SampleError is the failure of one step on one sample.
	SampleError = core.SampleError
)

// Load reads the document in a file.
func Load(path string) (*Document, error) { return pipeline.Load(path) }

// Parse reads a document in YAML or JSON. The path names it in errors, and its folder is where
// relative paths start.
func Parse(data []byte, path string) (*Document, error) { return pipeline.Parse(data, path) }

// Loader delivers a pipeline's batches, and owns its plugins.
type Loader struct {
	*core.Loader
	doc     *Document
	catalog *op.Catalog
	plugins io.Closer
}

// Open loads a document's plugins, checks its steps and opens its source. Extra adds operators and
// sources of the caller's own, under their Specs' names. The context bounds only the call.
func Open(ctx context.Context, doc *Document, options Options, extra ...op.Provider) (*Loader, error) {
	setup, err := core.Prepare(doc, options)
	if err != nil {
		return nil, err
	}
	catalog, plugins, err := assemble(ctx, doc, setup, extra)
	if err != nil {
		return nil, err
	}
	loader, err := setup.Open(ctx, catalog)
	if err != nil {
		_ = plugins.Close() // The first error is the one to act on.
		return nil, err
	}
	return &Loader{loader, doc, catalog, plugins}, nil
}

// Document returns what the loader was opened from.
func (l *Loader) Document() *Document { return l.doc }

// Catalog returns what the loader's steps can name, plugins included.
func (l *Loader) Catalog() *op.Catalog { return l.catalog }

// Close stops all work and ends the plugins. Batches that were delivered stay valid.
func (l *Loader) Close() error { return errors.Join(l.Loader.Close(), l.plugins.Close()) }

// Catalog returns what a document's steps can name, and what ends its plugins. With a nil document it
// has only the built-ins.
func Catalog(ctx context.Context, doc *Document) (*op.Catalog, io.Closer, error) {
	if doc == nil {
		doc = &Document{}
	}
	setup, err := core.Prepare(doc, Options{WorldSize: 1})
	if err != nil {
		return nil, nil, err
	}
	return assemble(ctx, doc, setup, nil)
}

// NewDigest starts a digest of no batches.
func NewDigest() *Digest { return core.NewDigest() }

// RankFromEnv returns the rank, the world size and the ranks on this machine that Open finds by itself.
func RankFromEnv() (rank, worldSize, localRanks int, err error) { return core.RankFromEnv() }

// MergeCheckpoints joins the checkpoints that all ranks took at one step, into one that any rank can restore.
func MergeCheckpoints(states ...[]byte) ([]byte, error) { return core.MergeCheckpoints(states...) }
