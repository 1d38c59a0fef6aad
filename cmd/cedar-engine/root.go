package main

import (
	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/engine"
)

// newRoot lists the commands. Each uses RunE, stops when cmd.Context() is cancelled, and writes
// results to cmd.OutOrStdout() and the rest to cmd.ErrOrStderr(). An error that it returns gives
// exit status 1, or 2 if it comes from usagef or is a DocumentError.
func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "cedar-engine",
		Short:         "Fast, reproducible input pipelines for training jobs",
		Version:       engine.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("cedar-engine {{.Version}}\n")
	root.AddCommand(
		newRunCommand(),
		newExplainCommand(),
		newPreviewCommand(),
		newOpsCommand(),
		newPluginCommand(),
		newLockCommand(),
		newIndexCommand(),
		newCacheCommand(),
		newDoctorCommand(),
		newWorkerCommand(),
		newServeCommand(),
		newTenantCommand(),
		newTokenCommand(),
		newJobsCommand(),
		newAttachCommand(),
	)
	return root
}

// noteStart returns a flag that is set once a command's own code runs. Cobra's errors have no type,
// but all of them come before that.
func noteStart(root *cobra.Command) *bool {
	started := new(bool)
	var visit func(*cobra.Command)
	visit = func(c *cobra.Command) {
		if run := c.RunE; run != nil {
			c.RunE = func(c *cobra.Command, args []string) error {
				*started = true
				return run(c, args)
			}
		}
		for _, child := range c.Commands() {
			visit(child)
		}
	}
	visit(root)
	return started
}
