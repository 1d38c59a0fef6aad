package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/engine/published"
	"github.com/cedar-engine/cedar-engine/internal/printable"
)

func newPluginSearchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "search WORD...", Short: "Find plugins by name, description and operator", Args: cobra.MinimumNArgs(1),
		Long: "Find the plugins whose newest release has every WORD in its name, description or operators, in the local\n" +
			"registry and in those that registry.yaml names.",
	}
	only := cmd.Flags().StringArray("in", nil, "search only under `PREFIX`, such as oci://HOST/acme")
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		client, err := registryClient(cmd)
		if err != nil {
			return err
		}
		prefixes, query := *only, strings.Join(words, " ")
		if len(prefixes) == 0 {
			prefixes = client.SearchPrefixes()
		}
		plugins, err := published.Search(cmd.Context(), client, query, prefixes, newLog(cmd.ErrOrStderr(), false))
		if err != nil {
			return registryError(err)
		}
		for _, p := range plugins {
			fmt.Fprintln(cmd.OutOrStdout(), p.Reference)
			if p.About.Summary != "" {
				fmt.Fprintf(cmd.OutOrStdout(), "  %s\n", p.About.Summary)
			}
			operators := printable.Line(strings.Join(p.About.Operators, ", "), 500)
			fmt.Fprintf(cmd.OutOrStdout(), "  operators: %s\n", cmp.Or(operators, "unknown"))
		}
		if len(plugins) == 0 {
			prefixes[0] = cmp.Or(prefixes[0], "the local registry")
			fmt.Fprintf(cmd.ErrOrStderr(), "Found nothing for %q in %s. `search` in registry.yaml, or --in, names other registries.\n",
				query, strings.Join(prefixes, ", "))
		}
		return nil
	}
	return cmd
}
