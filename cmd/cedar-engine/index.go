package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/engine"
)

const indexDirParam = "index_dir"

func newIndexCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "index PIPELINE",
		Short: "Index a pipeline's source ahead of a run",
		Long: "Index a pipeline's source ahead of a run. Indexes go to --dir, or else the source's index_dir, where they stay valid\n" +
			"when the data is copied or moved. With neither they go to this user's cache.",
		Args: onePipeline,
		RunE: func(cmd *cobra.Command, args []string) error {
			doc, err := engine.Load(args[0])
			if err != nil {
				return err
			}
			return indexSource(cmd.Context(), doc, dir, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().StringVar(&dir, "dir", "", "write portable indexes to the folder `DIR`")
	return cmd
}

func indexSource(ctx context.Context, doc *engine.Document, dir string, out, logs io.Writer) error {
	catalog, plugins, err := engine.Catalog(ctx, doc)
	if err != nil {
		return err
	}
	defer plugins.Close()
	source, ok := catalog.Source(doc.Source.Op)
	if !ok || !slices.ContainsFunc(source.Spec.Params, func(p op.Param) bool { return p.Name == indexDirParam }) {
		return usagef("%s is not a source that keeps an index", doc.Source.Op)
	}
	params, err := doc.Source.Args.Params(source.Spec.Params)
	if err != nil {
		return err
	}
	if dir != "" {
		if params[indexDirParam], err = storage.Resolve("", dir); err != nil {
			return err
		}
	}
	folder, err := storage.Resolve(doc.Dir, cmp.Or(params.String(indexDirParam), filepath.Join(storage.CacheDir(), "indexes")))
	if err != nil || storage.IsURL(folder) {
		return usagef("indexes need a local folder, not %s", params.String(indexDirParam))
	}
	// A run would go on without the folder, but here writing to it is the whole job.
	if err := checkWritable(folder); err != nil {
		return fmt.Errorf("cannot write indexes: %w", err)
	}
	dataset, err := source.Open(ctx, params, op.Env{Dir: doc.Dir, Log: newLog(logs, false)})
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Indexed %d samples in %s\nFields: %s\n", dataset.Info().Len, folder, dataset.Info().Schema)
	if dir != "" {
		fmt.Fprintf(out, "To use the indexes, give the source `%s: %s`.\n", indexDirParam, folder)
	}
	return dataset.Close()
}

func checkWritable(folder string) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	probe, err := os.CreateTemp(folder, ".probe")
	if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}
