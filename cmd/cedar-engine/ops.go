package main

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/cmd/cedar-engine/internal/reference"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/service/client"
	"github.com/cedar-engine/cedar-engine/service/session"
	"github.com/cedar-engine/cedar-engine/service/wire"
)

type opsCommand struct {
	pipeline, plugin, server string
	json                     bool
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
	flags.StringVar(&o.server, "server", "", "ask the shared server at `ADDR`, with the token in $CEDAR_TOKEN")
	flags.BoolVar(&o.json, "json", false, "print the specs as a JSON list")
	cmd.MarkFlagsMutuallyExclusive("pipeline", "plugin")
	return cmd
}

func (o *opsCommand) run(cmd *cobra.Command, args []string) error {
	specs, err := o.specs(cmd)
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

// onlyPlugin is the name that the module of --plugin is loaded under.
const onlyPlugin = "plugin"

func (o *opsCommand) specs(cmd *cobra.Command) (specs []op.Spec, err error) {
	var all []op.Spec
	if cmd.Flags().Changed("server") {
		all, err = o.serversSpecs(cmd)
	} else {
		all, err = o.localSpecs(cmd.Context())
	}
	if err != nil || o.plugin == "" {
		return all, err
	}
	for _, spec := range all {
		if name, own := strings.CutPrefix(spec.Name, onlyPlugin+"."); own {
			spec.Name = name
			specs = append(specs, spec)
		}
	}
	return specs, nil
}

func (o *opsCommand) localSpecs(ctx context.Context) (specs []op.Spec, err error) {
	var doc *pipeline.Document
	switch {
	case o.pipeline != "":
		if doc, err = engine.Load(o.pipeline); err != nil {
			return nil, err
		}
	case o.plugin != "":
		doc = &pipeline.Document{Plugins: []pipeline.Plugin{{Name: onlyPlugin, Ref: o.plugin}}}
		if doc.Dir, err = filepath.Abs("."); err != nil {
			return nil, err
		}
	}
	catalog, closer, err := engine.Catalog(ctx, doc)
	if err != nil {
		return nil, err
	}
	defer closer.Close()
	return catalog.Specs(), nil
}

func (o *opsCommand) serversSpecs(cmd *cobra.Command) ([]op.Spec, error) {
	config, err := client.ConfigFromEnv(o.server, newLog(cmd.ErrOrStderr(), false))
	if err != nil {
		return nil, err
	}
	if o.pipeline != "" {
		doc, err := engine.Load(o.pipeline)
		if err != nil {
			return nil, err
		}
		return client.Describe(cmd.Context(), config, session.Document{Text: string(doc.Text), Path: doc.Path, Saved: true})
	}
	plugins := map[string]string{onlyPlugin: o.plugin}
	if o.plugin == "" {
		if plugins, err = installedPlugins(cmd); err != nil {
			return nil, err
		}
	}
	// A document must have a source, which is never opened.
	source := map[string]any{"lines": map[string]string{"path": "unused"}}
	text, _ := json.Marshal(map[string]any{"version": 1, "plugins": plugins, "source": source}) // It is plain data.
	return client.Describe(cmd.Context(), config, session.Document{Text: string(text), Path: "ops"})
}

var notInAName = regexp.MustCompile(`^[0-9]|\W`)

// installedPlugins returns the references of those that the server's operator installed, under names that a document allows.
func installedPlugins(cmd *cobra.Command) (map[string]string, error) {
	plugins := map[string]string{}
	err := onServer(func(ctx context.Context, _ *cobra.Command, server wire.Client, _ []string) error {
		list, err := server.Plugins(ctx, wire.InstalledScheme)
		for _, reference := range list.References {
			plugins[notInAName.ReplaceAllString(strings.TrimPrefix(reference, wire.InstalledScheme), "_")] = reference
		}
		return err
	})(cmd, nil)
	return plugins, err
}
