package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/cmd/cedar-engine/internal/caches"
)

func newCacheCommand() *cobra.Command {
	const help = "With a folder, or a pipeline that sets tuning.cache.dir, this is about that disk cache of samples.\n" +
		"With neither, it is about the user's compiled modules, profiles and indexes."
	command := func(name, short string, run func(*cobra.Command, []string) error) *cobra.Command {
		return &cobra.Command{Use: name + " [DIR|PIPELINE]", Short: short, Long: short + ".\n\n" + help, Args: cobra.MaximumNArgs(1), RunE: run}
	}
	cmd := command("cache", "Show or clear caches", listCache)
	list := command("list", "Show what a cache holds", listCache)
	for _, c := range []*cobra.Command{cmd, list} {
		c.Flags().Bool("json", false, "print one JSON object")
	}
	cmd.AddCommand(list, command("clear", "Empty a cache", clearCache))
	return cmd
}

func findCache(args []string) (cache caches.Cache, contents caches.Contents, err error) {
	if cache = caches.User(); len(args) == 1 {
		if cache, err = caches.At(args[0]); err != nil {
			return cache, contents, err
		}
	}
	contents, err = cache.List()
	return cache, contents, err
}

func listCache(cmd *cobra.Command, args []string) error {
	_, contents, err := findCache(args)
	if err != nil {
		return err
	}
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		return printJSON(cmd.OutOrStdout(), contents)
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), contents)
	return err
}

func clearCache(cmd *cobra.Command, args []string) error {
	cache, contents, err := findCache(args)
	if err != nil {
		return err
	}
	if err := cache.Clear(); err != nil {
		return err
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), "cleared", contents.Total())
	return err
}
