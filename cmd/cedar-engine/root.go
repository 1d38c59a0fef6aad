package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/engine"
)

// newRoot lists the commands. Each uses RunE, stops when cmd.Context() is cancelled, and writes
// results to cmd.OutOrStdout() and the rest to cmd.ErrOrStderr(). An error that it returns gives
// exit status 1, or 2 if it comes from usagef or is a DocumentError.
func newRoot(stdout, stderr io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use:           "cedar-engine",
		Short:         "Fast, reproducible input pipelines for training jobs",
		Version:       engine.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(stdout)
	root.SetErr(stderr)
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
		newDeferredCommand(),
	)
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if !cmd.Runnable() {
			cmd.Args, cmd.RunE = cobra.ArbitraryArgs, runGroup
		}
	}
	return root
}

// runGroup runs a command that only holds others. Cobra would answer a mistyped one with the help text and success.
func runGroup(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	var names []string
	for _, child := range cmd.Commands() {
		names = append(names, child.Name())
	}
	return usageError{op.Unknown("command", args[0], names)}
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
