package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/cmd/cedar-engine/internal/scaffold"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/engine/published"
	"github.com/cedar-engine/cedar-engine/internal/printable"
	"github.com/cedar-engine/cedar-engine/registry"
	"github.com/cedar-engine/cedar-engine/service/wire"
)

const referenceHelp = "REF is oci://HOST/NAME:TAG, or NAME:TAG in the local registry."

func registryClient(cmd *cobra.Command) (*registry.Client, error) {
	client, err := published.Client(newLog(cmd.ErrOrStderr(), false), false)
	if err != nil {
		return nil, usageError{err}
	}
	return client, nil
}

// clientFor checks a reference's form before any work is done for it.
func clientFor(cmd *cobra.Command, reference string) (*registry.Client, error) {
	if _, _, err := (registry.Lock{}).Pin(reference); err != nil {
		return nil, usageError{err}
	}
	return registryClient(cmd)
}

// registryError makes a bad reference or key a fault of the command line.
func registryError(err error) error {
	if errors.Is(err, fs.ErrInvalid) {
		return usageError{err}
	}
	return err
}

type pluginPushCommand struct {
	bundle     scaffold.BundleOptions
	keys       []string
	subprocess bool
	force      bool
}

func newPluginPushCommand() *cobra.Command {
	p := &pluginPushCommand{}
	cmd := &cobra.Command{
		Use: "push PLUGIN REF", Short: "Publish a plugin to a registry", Args: cobra.ExactArgs(2),
		Long: "Publish a Wasm module, a Python script, a program, or a project, which is built first.\n" +
			"Its cases and the checks of its declared properties must pass.\n" + referenceHelp,
		RunE: func(cmd *cobra.Command, args []string) error {
			return pluginRun(func(cmd *cobra.Command, path string) error { return p.run(cmd, path, args[1]) })(cmd, args)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&p.keys, "key", nil, "sign with the private key in `FILE`")
	flags.StringToStringVar(&p.bundle.Assets, "asset", nil, "publish an asset too, as `NAME=PATH`")
	flags.BoolVar(&p.subprocess, "subprocess", false, "publish a Go project, or a built program, as a subprocess")
	flags.StringToStringVar(&p.bundle.Platforms, "platform", nil, "add the program for another machine, as `OS/ARCH=PATH`")
	flags.BoolVar(&p.force, "force", false, "move a version's tag that is already published")
	hideDefaults(cmd, "asset", "platform")
	return cmd
}

func (p *pluginPushCommand) run(cmd *cobra.Command, path, reference string) error {
	client, err := clientFor(cmd, reference)
	if err != nil {
		return err
	}
	options := buildOptions(cmd, p.subprocess)
	plugin, err := scaffold.Find(cmd.Context(), path, options)
	if err != nil {
		return err
	}
	if err := plugin.RefuseDev(); err != nil {
		return err
	}
	if p.bundle.CaseFiles, err = testBeforePush(cmd, plugin, options.Log); err != nil {
		return err
	}
	if p.bundle.Scratch, err = os.MkdirTemp("", "cedar-push-"); err != nil {
		return err
	}
	defer os.RemoveAll(p.bundle.Scratch)
	p.bundle.Log, p.bundle.Project = options.Log, plugin.Path != path
	bundle, err := plugin.Bundle(cmd.Context(), p.bundle)
	if err != nil {
		return err
	}
	client.KeepVersions = !p.force
	digest, err := client.Push(cmd.Context(), reference, bundle, p.keys...)
	if errors.Is(err, registry.ErrVersionExists) {
		return fmt.Errorf("%w: push under a new version, or move the tag with --force", err)
	}
	if err == nil {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s@%s\n", reference, digest)
	}
	return registryError(err)
}

// testBeforePush runs the cases in the plugin's folder, and returns the files that they read.
func testBeforePush(cmd *cobra.Command, plugin scaffold.Plugin, log *slog.Logger) ([]string, error) {
	cases := filepath.Join(filepath.Dir(plugin.Path), scaffold.CasesFile)
	if _, err := os.Stat(cases); errors.Is(err, fs.ErrNotExist) {
		log.Warn(fmt.Sprintf("there is no %s, so the plugin is not tested", cases))
		return nil, nil
	}
	tester, err := plugin.Tester(cmd.Context(), log)
	if err != nil {
		return nil, err
	}
	report, err := tester.Cases(cmd.Context(), cases)
	if err != nil {
		return nil, err
	}
	fmt.Fprint(cmd.ErrOrStderr(), report)
	if report.Failed() > 0 {
		return nil, fmt.Errorf("%s failed its test, so nothing was pushed", plugin.Path)
	}
	return report.Files, nil
}

func newPluginPullCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "pull REF", Short: "Download a plugin into the store", Args: cobra.ExactArgs(1),
		Long: "Download and verify a plugin, and print its reference with its digest.\n" + referenceHelp,
	}
	out := cmd.Flags().String("out", "", "also copy its files to the folder `DIR`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := clientFor(cmd, args[0])
		if err != nil {
			return err
		}
		plugin, err := published.Pull(cmd.Context(), client, args[0])
		if err == nil && *out != "" {
			err = published.Export(plugin, *out)
		}
		if err == nil {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s@%s\n", plugin.Reference, plugin.Digest)
		}
		return err
	}
	return cmd
}

func inspectPublished(cmd *cobra.Command, reference string) ([]string, []op.Spec, error) {
	client, err := clientFor(cmd, reference)
	if err != nil {
		return nil, nil, err
	}
	plugin, err := client.Inspect(cmd.Context(), reference)
	if err != nil {
		return nil, nil, err
	}
	specs, err := published.Specs(plugin)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", plugin.Reference, printable.Error(err))
	}
	return []string{published.Summary(plugin)}, specs, nil
}

func printReadme(cmd *cobra.Command, reference string) error {
	if !registry.IsReference(reference) {
		return usagef("--readme is for a plugin in a registry. %s", referenceHelp)
	}
	client, err := clientFor(cmd, reference)
	if err != nil {
		return err
	}
	text, err := client.Readme(cmd.Context(), reference)
	if err == nil {
		_, err = fmt.Fprint(cmd.OutOrStdout(), text)
	}
	return err
}

func newPluginListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list [PREFIX]", Short: "List the plugins in a registry", Args: cobra.MaximumNArgs(1),
		Long: "List the tags of oci://HOST/NAME, or all under a prefix such as oci://HOST. By default, list the local registry.",
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("server") {
				return onServer(listServersPlugins)(cmd, args)
			}
			client, err := registryClient(cmd)
			if err != nil {
				return err
			}
			references, err := client.List(cmd.Context(), append(args, "")[0])
			for _, reference := range references {
				fmt.Fprintln(cmd.OutOrStdout(), reference)
			}
			return registryError(err)
		},
	}
	cmd.Flags().String("server", "", "list those that you may use on the shared server at `ADDR`, with the token in $CEDAR_TOKEN")
	return cmd
}

func listServersPlugins(ctx context.Context, cmd *cobra.Command, server wire.Client, args []string) error {
	list, err := server.Plugins(ctx, append(args, "")[0])
	for _, reference := range list.References {
		fmt.Fprintln(cmd.OutOrStdout(), reference)
	}
	for _, warning := range list.Warnings {
		newLog(cmd.ErrOrStderr(), false).Warn(warning)
	}
	return err
}

func newPluginKeygenCommand() *cobra.Command {
	return &cobra.Command{
		Use: "keygen [NAME]", Short: "Make a pair of keys for signing plugins", Args: cobra.MaximumNArgs(1),
		Long: "Write the private key NAME.key and the public key NAME.pub. NAME is cedar by default.",
		RunE: func(cmd *cobra.Command, args []string) error {
			name := filepath.Clean(append(args, "cedar")[0])
			if err := registry.GenerateKeys(name+".key", name+".pub"); err != nil {
				return usageError{err}
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Keep %[1]s.key secret, and sign with `plugin push --key`.\nGive %[1]s.pub to those who should trust you.\n", name)
			return err
		},
	}
}
