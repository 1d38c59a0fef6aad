package op

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// Operator is something that a step can name.
type Operator struct {
	Spec Spec
	// Code identifies the operator's behaviour: a digest of a plugin's code and assets. A checkpoint
	// and a cache entry fit only the same Code. Built-ins leave it empty.
	Code string
	// Libraries names the versions of codecs that the results rest on. Only cache keys include it.
	Libraries string
	// Bind makes the step. It is called many times while a plan is searched, so it must be cheap,
	// and must read no samples.
	Bind func(Config) (*Step, error)
}

// Config is everything that one use of an operator is bound to.
type Config struct {
	ID     string // the step's id
	Field  string // the step's `field` key, or empty
	Params Params // checked against the Spec, with defaults filled in
	// Fields is the step's `fields` key: the sample's name for each port that it renames.
	Fields map[string]string
	// In describes the incoming samples. After batch it describes whole batches.
	In      record.Schema
	Batched bool // the step stands after batch
	// Round, for a step that Chains, names the fields whose chain it ends, and the type that it must round each to.
	Round map[string]record.DType
	// Drafted says that the step takes the part in a draft that its Drafting names.
	Drafted bool
	// BatchSize is how many consecutive samples of a Stream go into one batch, or 0 with no batch step.
	BatchSize int
	// Lanes is how many Streamers of this step there are, over all ranks.
	Lanes int
	// SourcePaths are the paths that the pipeline's source reads, as they were written.
	SourcePaths []string
	// ItemLists, for a Stream, are the fields that the pipeline's Itemwise steps read, before it or after it.
	ItemLists []string
	// Children is the number of steps in a Composite's Steps parameter. Compose binds those from
	// index from up to index to, and returns them as one step, fused where the plan allows.
	Children int
	Compose  func(in record.Schema, from, to int) (*Step, error)
	Env
}

// Env is what an operator or a source may use of the pipeline around it.
type Env struct {
	Dir    string // relative paths in parameters start here
	Log    *slog.Logger
	Memory Budget
	// Environ is the environment of the processes that plugins start, as in os.Environ. Nil means this
	// process's own.
	Environ []string
	// Notes, if not nil, are those of the program that opens a source.
	Notes *Notes
	// Revisions are the run's. Whatever reads a branch takes its commit from them, or adds it.
	Revisions *Revisions
}

// Budget is the pipeline's one byte budget, for memory that does not come from a Chunk.
type Budget interface {
	// Charge counts bytes against the budget; a negative count returns them. It never blocks: the
	// executor starts less work while the budget is spent.
	Charge(bytes int64)
}

// Rationed is a Budget with a part for the data that sources hold between reads. What does not fit
// that part must wait elsewhere, since no Charge makes a source's own memory shrink.
type Rationed interface {
	Budget
	// Ration is the size of the part.
	Ration() int64
	// Reserve claims bytes of the part if they fit, but does not charge them. A negative count returns them.
	Reserve(bytes int64) bool
}

// Step is an operator bound to its parameters and its input.
type Step struct {
	ID   string
	Kind Kind
	// Reads and Writes name every field that the step uses, removed fields apart, which Out shows.
	// They mean nothing in an Opaque step.
	Reads, Writes []string
	Opaque        bool
	// Optional names the fields that the step takes if a sample has them. Reads and Writes leave out those that none can have.
	Optional []string
	// Removes is set by the plan, to the paths among Reads that the step takes out of their structs.
	Removes []string
	// WithTargets is as in Spec. Reads and Writes name only the targets that the schema shows.
	WithTargets bool
	// Forwards says that the step hands on the fields that it reads, and never looks at their payloads.
	Forwards bool
	// Opens names a field of bytes that the step replaces or removes, and that it also takes as an Item's Unread.
	Opens string
	Out   record.Schema
	Traits
	// Precision, if set, is the type that the first field in Writes is to have. The step leaves it float32,
	// and so do those after it that have Chains set. The last of them is told to round, by Config.Round.
	Precision record.DType
	Chains    bool
	Drafting  Drafting
	// Assets identifies the content of files that the parameters name, such as a vocabulary.
	Assets string
	Place  Place
	// Warp says that only a matrix comes from that Place, and that the Kernel is the engine's own.
	Warp bool
	// Padding has the values with which batch pads the step's fields unasked, while their lengths vary.
	Padding map[string]float64
	// Spell, if set, returns the text of token ids that the step writes, for a preview.
	Spell func(ids []int64) string

	// Kernel does the work of every kind but Stream.
	Kernel Kernel
	// Prepare, if set, does the costly part of a random step that is the same in every epoch, for the memory
	// cache to keep. It leaves the item in a form from which the Kernel makes the same bits. It leaves alone
	// an item that it cannot prepare in room bytes, and fails none.
	Prepare func(ctx context.Context, c *Chunk, it *Item, room int64)
	// SeekIndex, if set, names the format of the indexes that the Kernel keeps in Chunk.SeekIndexes. They change no result.
	SeekIndex string
	// Columns, if set, does the Kernel's work on a table.
	Columns ColumnKernel
	// NewStream makes the state of a Stream, once for each lane.
	NewStream func() Streamer

	// Fuser, if set, may run this step together with its neighbours. Impl is private to it.
	Fuser Fuser
	Impl  any
}

// Foreign reports whether a user's code works on the step's samples.
func (s *Step) Foreign() bool { return s.Place != Builtin && !s.Warp }

// Place is the boundary that a step's samples cross.
type Place string

// The places where a step can run.
const (
	Builtin    Place = "builtin"
	Wasm       Place = "wasm"
	Subprocess Place = "subprocess"
)

// Kernel applies a step to the live items of a chunk. Many workers call it at once.
//
// A fault of one sample goes in that Item, with Fail. A returned error means that the whole call
// failed and the chunk's contents are lost: the executor then retries each sample alone, unless the
// error is marked Fatal.
type Kernel interface {
	Run(ctx context.Context, c *Chunk) error
}

// Fuser is a provider's offer to run several of its steps as one. It must be comparable.
type Fuser interface {
	// Fuse gets consecutive steps that all name this Fuser. It returns a kernel for the first n of
	// them, or n < 2 to decline. The kernel must give the same bits and fail the same samples as the
	// steps one by one, and name the failing step with Item.Fail.
	Fuse(run []*Step) (fused Fused, n int)
}

// Fused is a kernel that stands for several steps.
type Fused struct {
	Kernel Kernel
	// Notes holds remarks for explain by step id, such as "region" for a partial decode.
	Notes map[string]string
}

// Streamer is one lane's state of a Stream step. Its methods are called from one goroutine.
// Samples that it is given stay valid for good, and must not be written to.
type Streamer interface {
	// Push takes the next sample, and emits those that are now complete. An emitted sample needs a
	// Key and a Seed, which usually are those of its first part.
	Push(s record.Sample, emit func(record.Sample)) error
	// Flush emits what is left at the end of an exact pass, and leaves the state empty.
	Flush(emit func(record.Sample)) error
	// Save returns the state. It is called for every batch, so it shares payloads and copies none.
	Save() []record.Sample
	// Restore replaces the state with one that Save returned.
	Restore(state []record.Sample) error
}

// Finite is a Streamer that can end its lane early, so that the rest of the source is not read.
type Finite interface {
	Done() bool
}

// NewStep binds the declared ports of spec: it applies the step's names, checks the types read and
// works out the types written. The caller adds the Kernel, and may refine the rest.
func NewStep(spec Spec, cfg Config) (*Step, error) {
	step := &Step{ID: cfg.ID, Kind: spec.Kind, Opaque: spec.Opaque, WithTargets: spec.WithTargets, Traits: spec.Traits, Out: cfg.In, Place: Builtin}
	if err := cfg.checkNames(spec); err != nil {
		return nil, err
	}
	for _, port := range spec.Reads {
		if err := step.bindRead(spec, port, cfg); err != nil {
			return nil, err
		}
	}
	if spec.Opaque && spec.Kind != Filter {
		step.Out = record.Schema{Open: true}
	}
	for _, port := range spec.Writes {
		step.bindWrite(spec, port, cfg)
	}
	return step, nil
}

// FieldName is the field that port stands for in a step whose `field` key is field.
func (s Spec) FieldName(port Port, field string) string {
	if field != "" && len(s.Reads) > 0 && port.Field == s.Reads[0].Field {
		return field
	}
	return port.Field
}

// Expect checks that the named field may exist in s and may have the wanted type.
func Expect(s record.Schema, name string, want record.Type) error {
	have, ok := s.Lookup(name)
	if !ok {
		return Unknown("field", name, s.Names())
	}
	if have.Conflicts(want) {
		return Mismatch(name, have, want)
	}
	return nil
}

// Mismatch is the error for a field of the wrong type, found when binding or in a sample.
func Mismatch(field string, have, want record.Type) error {
	if have.Kind == record.Null {
		return fmt.Errorf("field %q is null, but the step needs %s; drop such samples with a `filter` on the field", field, want)
	}
	hint := ""
	if have.Kind == record.Bytes && want.Kind == record.Tensor {
		hint = "; decode it first"
	} else if have.Kind == record.String && want.Kind == record.Bytes {
		hint = "; if it holds a path, put `read_file` before this step, and use the field that it fills"
	}
	return fmt.Errorf("field %q is %s, but the step needs %s%s", field, have, want, hint)
}
