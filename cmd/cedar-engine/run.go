package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/cmd/cedar-engine/internal/progress"
	"github.com/cedar-engine/cedar-engine/cmd/cedar-engine/internal/runner"
	"github.com/cedar-engine/cedar-engine/core"
)

type runCommand struct {
	*openFlags
	runner.Options
	json bool
}

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "run PIPELINE", Short: "Run a pipeline", Args: onePipeline}
	r, flags := &runCommand{openFlags: newOpenFlags(cmd).withLayout()}, cmd.Flags()
	flags.Int64Var(&r.Epochs, "epochs", 1, "run until `N` epochs are complete, counting those before a resume")
	flags.Int64Var(&r.MaxBatches, "max-batches", 0, "stop after `N` batches of this run")
	flags.StringVar(&r.Out, "out", "", "write each batch to `DIR`/eEEE-bBBBBBB.npz")
	flags.StringVar(&r.Checkpoint, "checkpoint", "", "resume from `FILE` if it exists, and save to it")
	flags.BoolVar(&r.Strict, "strict", true, "refuse a checkpoint that does not fit; --strict=false keeps its position anyway")
	flags.DurationVar(&r.SaveEvery, "checkpoint-every", 5*time.Second, "save the checkpoint after each `INTERVAL`")
	flags.BoolVar(&r.Digest, "digest", false, "add a SHA-256 of all batches to the summary")
	flags.BoolVar(&r.json, "json", false, "print the summary as one JSON object")
	cmd.RunE = r.run
	return cmd
}

func (r *runCommand) run(cmd *cobra.Command, args []string) error {
	if r.Epochs < 1 || r.MaxBatches < 0 {
		return usagef("--epochs must be at least 1, and --max-batches cannot be negative")
	}
	if !cmd.Flags().Changed("max-batches") {
		r.MaxBatches = math.MaxInt64
	}
	r.Started, r.Bar, r.options.Epochs = runner.Now(), progress.New(cmd.ErrOrStderr()), r.Epochs
	if state, err := os.ReadFile(r.Checkpoint); err == nil {
		r.options.Revisions = core.RevisionsOf(state) // The branch may no longer have the files.
	}
	loader, err := r.open(args[0], r.Bar)
	if err != nil {
		return err
	}
	defer loader.Close()
	r.Log, r.Rank, r.WorldSize = r.options.Log, r.options.Rank, r.options.WorldSize

	summary, err := runner.Run(cmd.Context(), loader, r.Options)
	if err != nil && !errors.Is(err, runner.ErrInterrupted) {
		return r.withReplay(err, args[0])
	}
	if err != nil && r.Checkpoint != "" {
		err = fmt.Errorf("%w\n  the same command resumes from %s", err, r.Checkpoint)
	}
	if r.json {
		return errors.Join(err, printJSON(cmd.OutOrStdout(), summary))
	}
	_, printErr := fmt.Fprint(cmd.OutOrStdout(), summary)
	return errors.Join(err, printErr)
}
