// Package core plans and runs a pipeline, given a Catalog of the operators that it may name.
package core

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cedar-engine/cedar-engine/core/internal/collate"
	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/internal/machine"
	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

type (
	// Allocator supplies the memory that batches are delivered in.
	Allocator = collate.Allocator
	// CPU grants workers the right to compute.
	CPU = exec.CPU
	// Batch is what a Loader delivers.
	Batch = exec.Batch
	// SampleError is the failure of one step on one sample.
	SampleError = exec.SampleError
)

// Options say how to run a pipeline. Each zero value is automatic, and one that is set overrides the document.
type Options struct {
	Seed    *uint64
	Workers int
	Memory  int64 // the byte budget
	// Optimize is "all", "none", or a list from "reorder,fuse,columns,index,cache,offload,prefetch".
	Optimize string

	// Rank and WorldSize come from the variables RANK and WORLD_SIZE if WorldSize is 0. A WorldSize of 1
	// reads all the data, whatever a launcher has set.
	Rank, WorldSize int
	// LocalRanks is the number of ranks on this machine, which share its cores and memory. By default the
	// launcher's variables give it.
	LocalRanks int
	// RankProcess is the id of the rank's process, where this one only loads for it.
	RankProcess int
	// Epochs, if known, is the epoch at which the caller will stop. Nothing is prefetched or cached for later ones.
	Epochs int64
	// StepsPerEpoch cuts epochs of this many batches from an endless series of passes.
	StepsPerEpoch int64
	// Uneven gives each rank its share of one exact pass, even if ranks then take different numbers of steps.
	Uneven bool
	// LeastPadding shares a short last batch out evenly, and pads the ranks' parts only to one size, not to the full one.
	LeastPadding bool

	// Interactive is for steps that the caller runs itself, only while it waits and perhaps in a debugger.
	// No batch is then made ahead, and no step counts as stalled.
	Interactive bool

	// PackedKeys is for a caller that may never read the keys. A batch from a table's columns then has as its
	// `key` a list of two values: the names of files, and an int64 for each sample. That holds the sample's row
	// in its low 40 bits, and its file's number above them.
	PackedKeys bool

	// Plan is one that SavePlan returned.
	Plan []byte
	// Revisions gives the commits to read of branches of the Hub, as a checkpoint or Loader.Revisions has them.
	Revisions map[string]string
	// Rules run after the built-in reordering, and before fusion and caching.
	Rules []plan.Rule
	Log   *slog.Logger
	// Shared, if set, is what this loader has in common with others of the process.
	Shared *Shared
	// Environ, if not nil, is the environment of the processes that plugins start.
	Environ []string
	// Notes, if not nil, take the place of this process's own, for a loader that is another program's.
	Notes *op.Notes

	// PluginMemory, if set, is told of each change in the bytes that a plugin's instances or processes hold.
	PluginMemory func(plugin string, change int64)

	Allocator Allocator
	CPU       CPU

	// Peers, if set, are the remote workers. RemoteOnly gives them all the work that they can do, to keep
	// this machine's cores free for the trainer.
	Peers      Peers
	RemoteOnly bool
}

func usage(format string, args ...any) error { return pipeline.Pos{}.Errorf(format, args...) }

var optimizations = []string{"reorder", "fuse", "columns", "index", "cache", "offload", "prefetch"}

// Setup is a document with every setting decided. Plugins are loaded between Prepare and Open, since
// they need those settings.
type Setup struct {
	doc     *pipeline.Document
	options Options
	seed    uint64
	enabled []string
	// cacheMemory is the memory tier's part of the budget.
	cacheMemory int64
	budget      *memory.Budget
	shared      *sharedMemory // nil for a loader by itself
	// cacheShare is what this rank adds to the room of a shared cache.
	cacheShare int64
	// job is the same for all ranks, and tells their job from most others.
	job       string
	revisions atomic.Pointer[op.Revisions]
}

// Prepare checks the options and decides what they leave open.
func Prepare(doc *pipeline.Document, o Options) (*Setup, error) {
	layout, err := o.findLayout()
	if err != nil {
		return nil, err
	}
	o.Rank, o.WorldSize = layout.Rank, layout.WorldSize
	o.Log = cmp.Or(o.Log, slog.Default())
	switch {
	case o.Workers < 0 || o.Memory < 0 || o.Epochs < 0 || o.StepsPerEpoch < 0:
		return nil, usage("workers, memory, epochs and steps_per_epoch cannot be negative")
	case o.Uneven && o.StepsPerEpoch > 0:
		return nil, usage("steps_per_epoch and even=False exclude each other: the first cuts an endless stream, the second reads one exact pass")
	}
	s := &Setup{doc: doc, options: o, seed: *cmp.Or(o.Seed, &doc.Seed)}
	s.job = fmt.Sprint(layout.Job, o.WorldSize, doc.Dir)
	s.revisions.Store(newRevisions(o.Revisions))
	if err := s.chooseOptimizations(); err != nil {
		return nil, err
	}
	if err := s.divide(layout); err != nil {
		return nil, err
	}
	s.budget.Capacity = machine.Capacity()
	return s, nil
}

func (s *Setup) chooseOptimizations() error {
	switch list := s.options.Optimize; list {
	case "", "all":
		s.enabled = optimizations
	case "none":
	default:
		for name := range strings.SplitSeq(list, ",") {
			if name = strings.TrimSpace(name); !slices.Contains(optimizations, name) {
				return usage("optimize takes all, none or a list: %w", op.Unknown("optimization", name, optimizations))
			}
			s.enabled = append(s.enabled, name)
		}
	}
	return nil
}

func (s *Setup) optimizes(name string) bool { return slices.Contains(s.enabled, name) }

// Workers is the most calls that any one kernel gets at a time.
func (s *Setup) Workers() int { return s.options.Workers }

// PluginEnv is Env for the host of one plugin.
func (s *Setup) PluginEnv(plugin string) op.Env {
	env := s.Env()
	if tell := s.options.PluginMemory; tell != nil {
		env.Memory = pluginBudget{s.budget, plugin, tell}
	}
	return env
}

type pluginBudget struct {
	*memory.Budget
	plugin string
	tell   func(plugin string, change int64)
}

func (b pluginBudget) Charge(bytes int64) {
	b.Budget.Charge(bytes)
	b.tell(b.plugin, bytes)
}

// Env is what the pipeline's operators and plugins may use.
func (s *Setup) Env() op.Env {
	return op.Env{Dir: s.doc.Dir, Log: s.options.Log, Memory: s.budget, Environ: s.options.Environ, Revisions: s.revisions.Load()}
}
