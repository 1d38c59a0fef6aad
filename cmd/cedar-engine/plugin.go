package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/cmd/cedar-engine/internal/reference"
	"github.com/cedar-engine/cedar-engine/cmd/cedar-engine/internal/scaffold"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/engine/toolchain"
	"github.com/cedar-engine/cedar-engine/internal/printable"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source"
	"github.com/cedar-engine/cedar-engine/plugins/plugintest"
	"github.com/cedar-engine/cedar-engine/registry"
)

func newPluginCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "plugin", Short: "Make, build, test, inspect and publish plugins"}
	cmd.AddCommand(newPluginNewCommand(), newPluginBuildCommand(), newPluginTestCommand(), newPluginInspectCommand(), newPluginUpgradeCommand())
	cmd.AddCommand(newPluginPushCommand(), newPluginPullCommand(), newPluginListCommand(), newPluginSearchCommand(), newPluginKeygenCommand())
	return cmd
}

// pluginRun gives run the path that every plugin command takes, and sets its errors' exit status.
func pluginRun(run func(cmd *cobra.Command, path string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		path := "."
		if len(args) > 0 {
			path = args[0]
		}
		err := run(cmd, path)
		_, badUsage := errors.AsType[*scaffold.UsageError](err)
		if _, badInput := errors.AsType[*plugintest.InputError](err); badUsage || badInput {
			return usageError{err}
		}
		return err
	}
}

// hideDefaults keeps "(default [])" out of the help of flags that hold maps.
func hideDefaults(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		cmd.Flags().Lookup(name).DefValue = ""
	}
}

func buildOptions(cmd *cobra.Command, subprocess bool) scaffold.BuildOptions {
	return scaffold.BuildOptions{Subprocess: subprocess, Options: toolchain.Options{Output: cmd.ErrOrStderr(), Log: newLog(cmd.ErrOrStderr(), true)}}
}

func newPluginNewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "new DIR", Short: "Make a project that builds anywhere", Args: cobra.ExactArgs(1),
		Long: "Make a project in a new or empty folder. Its operator is named after the folder, and inverts an image.",
	}
	language := cmd.Flags().String("lang", "rust", "the `LANGUAGE`: "+strings.Join(scaffold.Languages(), ", "))
	isSource := cmd.Flags().Bool("source", false, "make a source, which reads a file format, in Rust or AssemblyScript")
	// This fails only for an unknown flag.
	_ = cmd.RegisterFlagCompletionFunc("lang", cobra.FixedCompletions(scaffold.Languages(), cobra.ShellCompDirectiveNoFileComp))
	cmd.RunE = pluginRun(func(cmd *cobra.Command, dir string) error {
		create, nextSteps := scaffold.New, (*scaffold.Project).NextSteps
		if *isSource {
			create, nextSteps = scaffold.NewSource, (*scaffold.Project).NextSourceSteps
		}
		project, err := create(dir, *language)
		if err == nil {
			_, err = fmt.Fprint(cmd.OutOrStdout(), nextSteps(project))
		}
		return err
	})
	return cmd
}

func newPluginBuildCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "build [DIR]", Short: "Build a project to DIR/plugin.wasm", Args: cobra.MaximumNArgs(1),
		Long: "Build a project to DIR/plugin.wasm, and check that the engine can load it. A Python project is only loaded.",
	}
	subprocess := cmd.Flags().Bool("subprocess", false, "build a Go project as the program DIR/plugin")
	dev := cmd.Flags().Bool("dev", false, "build quickly, with backtraces; the module runs slower and cannot be pushed")
	cmd.MarkFlagsMutuallyExclusive("dev", "subprocess")
	cmd.RunE = pluginRun(func(cmd *cobra.Command, dir string) error {
		project, err := scaffold.Open(dir)
		if err != nil {
			return err
		}
		options := buildOptions(cmd, *subprocess)
		options.Dev = *dev
		plugin, specs, err := project.Build(cmd.Context(), options)
		if err != nil {
			return err
		}
		names := make([]string, len(specs))
		for i, spec := range specs {
			names[i] = spec.Name
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is ready: %s\n", plugin.Path, strings.Join(names, ", "))
		return err
	})
	return cmd
}

// maxInspected bounds what a stranger's plugin can have printed.
const maxInspected = 1 << 20

func newPluginInspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "inspect [PLUGIN]", Short: "Describe a plugin's operators", Args: cobra.MaximumNArgs(1),
		Long: "Describe the operators of a Wasm module, a Python script, a reference to a registry, or a project,\nwhich is built first.",
	}
	asJSON := cmd.Flags().Bool("json", false, "print the specs as a JSON list")
	readme := cmd.Flags().Bool("readme", false, "print the README of a plugin in a registry")
	cmd.MarkFlagsMutuallyExclusive("json", "readme")
	cmd.RunE = pluginRun(func(cmd *cobra.Command, path string) error {
		if *readme {
			return printReadme(cmd, path)
		}
		details, specs, err := inspect(cmd, path)
		if err != nil {
			return err
		}
		for i, spec := range specs {
			if spec.Extensions != nil && !slices.ContainsFunc(spec.Params, func(p op.Param) bool { return p.Type == op.Paths }) {
				specs[i] = source.FromFormats(op.Format{Spec: spec})[0].Spec // A module's own spec lacks the engine's parameters.
			}
		}
		if *asJSON {
			var text strings.Builder
			if err := printJSON(&text, specs); err != nil {
				return err
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), printable.Text(text.String(), math.MaxInt))
			return err
		}
		for _, spec := range specs {
			details = append(details, reference.Detail(spec.InPipeline()))
		}
		_, err = fmt.Fprint(cmd.OutOrStdout(), printable.Text(strings.Join(details, "\n"), maxInspected))
		return err
	})
	return cmd
}

// inspect returns a plugin's Specs, and paragraphs to print before them.
func inspect(cmd *cobra.Command, path string) ([]string, []op.Spec, error) {
	if registry.IsReference(path) {
		return inspectPublished(cmd, path)
	}
	options := buildOptions(cmd, false)
	plugin, err := scaffold.Find(cmd.Context(), path, options)
	if err != nil {
		return nil, nil, err
	}
	specs, err := plugin.Specs(cmd.Context(), options.Log)
	return nil, specs, err
}

func newPluginUpgradeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "upgrade [DIR]", Short: "Refresh a project's copy of the SDK", Args: cobra.MaximumNArgs(1),
		Long: "Replace a project's copy of the SDK with this engine's. The project's own files stay as they are.",
		RunE: pluginRun(func(cmd *cobra.Command, dir string) error {
			project, err := scaffold.Open(dir)
			if err != nil {
				return err
			}
			changed, err := project.Upgrade()
			if err != nil {
				return err
			}
			if changed == 0 {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), "The SDK is up to date.")
			} else {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "Upgraded the SDK (files changed: %d). Build the plugin again.\n", changed)
			}
			return err
		}),
	}
}
