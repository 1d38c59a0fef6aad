package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/cmd/cedar-engine/internal/reference"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/engine"
)

type opsCommand struct {
	pipeline, plugin string
	json             bool
}

func newOpsCommand() *cobra.Command {
	o := &opsCommand{}
	cmd := &cobra.Command{
		Use: "ops [NAME]", Short: "List operators and their parameters", Args: cobra.MaximumNArgs(1), RunE: o.run,
		Long: "List all operators and sources, or a family such as image, or describe the one with this NAME.",
	}
	flags := cmd.Flags()
	flags.StringVar(&o.pipeline, "pipeline", "", "add the operators of the plugins of the pipeline in `FILE`")
	flags.StringVar(&o.plugin, "plugin", "", "list only the operators of the Wasm module in `FILE`")
	flags.BoolVar(&o.json, "json", false, "print the specs as a JSON list")
	cmd.MarkFlagsMutuallyExclusive("pipeline", "plugin")
	return cmd
}

func (o *opsCommand) run(cmd *cobra.Command, args []string) error {
	specs, err := o.specs(cmd.Context())
	if err != nil {
		return err
	}
	text := reference.List(specs)
	if len(args) == 1 {
		if specs, err = reference.Select(specs, args[0]); err != nil {
			return usageError{err}
		}
		if text = reference.List(specs); specs[0].Name == args[0] {
			text = reference.Detail(specs[0])
		}
	}
	if o.json {
		return printJSON(cmd.OutOrStdout(), specs)
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), text)
	return err
}

func (o *opsCommand) specs(ctx context.Context) (specs []op.Spec, err error) {
	const prefix = "plugin"
	var doc *pipeline.Document
	switch {
	case o.pipeline != "":
		if doc, err = engine.Load(o.pipeline); err != nil {
			return nil, err
		}
	case o.plugin != "":
		doc = &pipeline.Document{Plugins: []pipeline.Plugin{{Name: prefix, Ref: o.plugin}}}
		if doc.Dir, err = filepath.Abs("."); err != nil {
			return nil, err
		}
	}
	catalog, closer, err := engine.Catalog(ctx, doc)
	if err != nil {
		return nil, err
	}
	defer closer.Close()
	for _, spec := range catalog.Specs() {
		if name, own := strings.CutPrefix(spec.Name, prefix+"."); o.plugin == "" {
			specs = append(specs, spec)
		} else if own {
			spec.Name = name
			specs = append(specs, spec)
		}
	}
	return specs, nil
}
