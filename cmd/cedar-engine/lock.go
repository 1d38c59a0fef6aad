package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/engine/published"
)

func addPinningFlags(cmd *cobra.Command, pinning *pipeline.Pinning) {
	cmd.Flags().BoolVar(&pinning.Locked, "locked", false, "fail if the lock file does not pin a plugin from a registry")
	cmd.Flags().BoolVar(&pinning.Offline, "offline", false, "fail rather than contact a registry's server")
}

func newLockCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "lock PIPELINE", Short: "Pin and download a pipeline's plugins", Args: onePipeline,
		Long: "Pin each plugin from a registry to its digest, in a .lock file beside the pipeline, and store it.\n" +
			"Given a .lock file in place of a pipeline, store what that pins.",
	}
	update := cmd.Flags().Bool("update", false, "resolve tags and ranges again")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		pins, err := lock(cmd, args[0], *update)
		if err == nil && len(pins) == 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s names no plugin in a registry, so there is nothing to lock.\n", args[0])
		}
		for _, pin := range pins {
			fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", filepath.Base(pin.File), pin)
		}
		return err
	}
	return cmd
}

func lock(cmd *cobra.Command, path string, update bool) ([]published.Pin, error) {
	client, err := registryClient(cmd)
	if err != nil {
		return nil, err
	}
	if filepath.Ext(path) == published.LockExtension {
		if _, err := os.Stat(path); err != nil {
			return nil, usageError{err}
		}
		return published.LockFile(cmd.Context(), client, path, update)
	}
	doc, err := engine.Load(path)
	if err != nil {
		return nil, err
	}
	return published.LockDocument(cmd.Context(), client, doc, update)
}
