package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/internal/launcher"
	"github.com/cedar-engine/cedar-engine/internal/logline"
	"github.com/cedar-engine/cedar-engine/service/client"
	"github.com/cedar-engine/cedar-engine/service/replay"
	"github.com/cedar-engine/cedar-engine/service/session"
	"github.com/cedar-engine/cedar-engine/service/worker"
)

// openFlags are the flags of the commands that open a pipeline.
type openFlags struct {
	cmd     *cobra.Command
	options engine.Options
	seed    uint64
	even    bool
	plan    string
	verbose bool
	server  string
	remote  []string
	pinning pipeline.Pinning
}

// newOpenFlags adds the flags that decide what a sample looks like.
func newOpenFlags(cmd *cobra.Command) *openFlags {
	o, flags := &openFlags{cmd: cmd, even: true}, cmd.Flags()
	flags.Uint64Var(&o.seed, "seed", 0, "use the seed `N` in place of the document's")
	flags.StringVar(&o.options.Optimize, "optimize", "all", "all, none, or a `LIST` from reorder,fuse,columns,index,cache,offload,prefetch")
	flags.StringVar(&o.plan, "plan", "", "follow the plan that explain --save wrote to `FILE`")
	flags.StringVar(&o.server, "server", "", "run on the shared server at `ADDR`, with the token in $CEDAR_TOKEN")
	addPinningFlags(cmd, &o.pinning)
	flags.BoolVarP(&o.verbose, "verbose", "v", false, "log the engine's decisions")
	return o
}

// withLayout adds the flags that divide the work.
func (o *openFlags) withLayout() *openFlags {
	flags := o.cmd.Flags()
	flags.IntVar(&o.options.Workers, "workers", 0, "work on `N` samples at once (default: the cores allowed)")
	flags.IntVar(&o.options.Rank, "rank", 0, "read the share of rank `R` (default: $RANK, else 0)")
	flags.IntVar(&o.options.WorldSize, "world-size", 0, "divide the data among `W` ranks (default: $WORLD_SIZE, else 1)")
	flags.Int64Var(&o.options.StepsPerEpoch, "steps-per-epoch", 0, "cut an endless stream into epochs of `N` batches")
	flags.BoolVar(&o.even, "even", true, "give all ranks as many batches; --even=false makes one exact pass")
	flags.StringSliceVar(&o.remote, "remote", nil, "offload steps to the workers at `ADDR,...`, with the token in $"+worker.TokenVariable)
	flags.BoolVar(&o.options.RemoteOnly, "remote-only", false, "leave the workers all that they can do, to keep this machine's CPUs free")
	o.cmd.MarkFlagsMutuallyExclusive("server", "remote")
	return o
}

func (o *openFlags) open(path string, stderr io.Writer) (loader, error) {
	if o.options.Workers < 0 || o.options.StepsPerEpoch < 0 {
		return nil, usagef("--workers and --steps-per-epoch cannot be negative")
	}
	if o.options.RemoteOnly && len(o.remote) == 0 {
		return nil, usagef("--remote-only needs the workers' addresses in --remote")
	}
	if o.cmd.Flags().Changed("server") && o.server == "" {
		return nil, usagef("--server needs an address, as HOST:PORT")
	}
	if err := o.findRank(); err != nil {
		return nil, err
	}
	if o.cmd.Flags().Changed("seed") {
		o.options.Seed = &o.seed
	}
	o.options.Uneven, o.options.Log = !o.even, newLog(stderr, o.verbose)
	doc, err := engine.Load(path)
	if err != nil {
		return nil, err
	}
	doc.Pinning = o.pinning
	if o.plan != "" {
		if o.options.Plan, err = os.ReadFile(o.plan); err != nil {
			return nil, usagef("cannot read the plan: %w", err)
		}
	}
	if o.options.WorldSize > 1 {
		o.options.Log.Info(fmt.Sprintf("rank %d of %d", o.options.Rank, o.options.WorldSize))
	}
	var opened loader
	if o.server != "" {
		opened, err = o.openOnServer(doc)
	} else {
		opened, err = openEmbedded(o.cmd.Context(), doc, o.options, o.remote)
	}
	return opened, o.withReplay(err, path)
}

func (o *openFlags) openOnServer(doc *engine.Document) (loader, error) {
	config, err := client.ConfigFromEnv(o.server, o.options.Log)
	if err != nil {
		return nil, err
	}
	e := o.options
	return client.Open(o.cmd.Context(), config, session.OpenArguments{
		Document: session.Document{Text: string(doc.Text), Path: doc.Path, Saved: true, Pinning: doc.Pinning},
		Options: session.Options{
			Seed: e.Seed, Workers: e.Workers, Optimize: e.Optimize, Rank: e.Rank, WorldSize: e.WorldSize, LocalRanks: e.LocalRanks,
			Epochs: e.Epochs, StepsPerEpoch: e.StepsPerEpoch, Uneven: e.Uneven, Plan: string(e.Plan), Revisions: e.Revisions,
		},
	})
}

func (o *openFlags) findRank() error {
	flags := o.cmd.Flags()
	if flags.Lookup("rank") == nil {
		o.options.WorldSize = 1
		return nil
	}
	request := launcher.Request{Environ: os.Environ()}
	if flags.Changed("rank") {
		request.Rank = &o.options.Rank
	}
	if flags.Changed("world-size") {
		request.WorldSize = &o.options.WorldSize
	}
	layout, err := launcher.Find(request, launcher.InShell)
	if err != nil {
		return usageError{err}
	}
	o.options.Rank, o.options.WorldSize, o.options.LocalRanks = layout.Rank, layout.WorldSize, layout.LocalRanks
	return nil
}

// withReplay adds to a sample's error the command that repeats it, with the flags that it rests on.
func (o *openFlags) withReplay(err error, path string) error {
	var flags []string
	if o.options.Seed != nil {
		flags = append(flags, "--seed", strconv.FormatUint(o.seed, 10))
	}
	if o.options.Optimize != "all" {
		flags = append(flags, "--optimize", o.options.Optimize)
	}
	if o.plan != "" {
		flags = append(flags, "--plan", o.plan)
	}
	if o.server != "" {
		flags = append(flags, "--server", o.server)
	}
	return replay.InShell(err, path, flags...)
}

func newLog(stderr io.Writer, verbose bool) *slog.Logger {
	level := slog.LevelInfo
	if verbose {
		level = slog.LevelDebug
	}
	return logline.New(level, func(level slog.Level, text string) {
		if level >= slog.LevelWarn {
			text = "warning: " + text
		}
		fmt.Fprintln(stderr, text)
	})
}

func printJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// onePipeline checks the arguments of a command that takes a pipeline.
func onePipeline(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%s takes the path of one pipeline document, and got %d arguments", cmd.Name(), len(args))
	}
	return nil
}
