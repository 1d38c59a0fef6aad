package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/core/plan"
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
	update := cmd.Flags().Bool("update", false, "resolve tags and ranges again, and check that the pipeline's steps still bind")
	force := cmd.Flags().Bool("force", false, "with --update: move the pins without that check")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		pins, err := lock(cmd, args[0], *update, *force)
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

func lock(cmd *cobra.Command, path string, update, force bool) ([]published.Pin, error) {
	client, err := registryClient(cmd)
	if err != nil {
		return nil, err
	}
	if filepath.Ext(path) == published.LockExtension {
		if _, err := os.Stat(path); err != nil {
			return nil, usageError{err}
		}
		pins, err := published.LockFile(cmd.Context(), client, path, update)
		if err == nil && !force && slices.ContainsFunc(pins, published.Pin.Changed) {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s is no pipeline, so no steps were checked against the new pins.\n", path)
		}
		return pins, err
	}
	doc, err := engine.Load(path)
	if err != nil {
		return nil, err
	}
	if !update || force {
		return published.LockDocument(cmd.Context(), client, doc, update, nil)
	}
	return published.LockDocument(cmd.Context(), client, doc, update, func(pinned *pipeline.Document, pins []published.Pin) error {
		err := bind(cmd.Context(), pinned)
		if err == nil {
			return nil
		}
		var changes string
		for _, pin := range pins {
			if pin.Changed() {
				changes += fmt.Sprintf("\n  %s", pin)
			}
		}
		return fmt.Errorf("%w\nThe lock is unchanged, as the pipeline does not bind when%s\n"+
			"Mend the pipeline or narrow the range. --force moves the pins all the same", err, changes)
	})
}

// bind loads a document's plugins, and checks its steps' parameters and types. It does not open the source.
func bind(ctx context.Context, doc *pipeline.Document) error {
	setup, err := core.Prepare(doc, engine.Options{WorldSize: 1})
	if err != nil {
		return err
	}
	catalog, plugins, err := engine.Catalog(ctx, doc)
	if err != nil {
		return err
	}
	defer plugins.Close()
	_, err = plan.Build(doc, catalog, setup.Env(), false)
	return err
}
