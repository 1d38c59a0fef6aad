package main

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/service/server/config"
)

const defaultServerFile = "server.yaml"

// newConfigCommand groups commands that work on a server's file.
func newConfigCommand(name, short string, commands ...func(file *string) *cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Long: short + ".\n\nA running server follows its file at once."}
	file := cmd.PersistentFlags().StringP("config", "c", defaultServerFile, "the server's configuration `FILE`")
	for _, command := range commands {
		cmd.AddCommand(command(file))
	}
	return cmd
}

func newTenantCommand() *cobra.Command {
	return newConfigCommand("tenant", "Add a tenant to a server", newTenantAddCommand)
}

func newTenantAddCommand(file *string) *cobra.Command {
	var tenant config.NewTenant
	cmd := &cobra.Command{
		Use: "add NAME", Short: "Add a tenant, and print its first token", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			// A zero would be left out of the file, and so mean the default.
			for _, flag := range []string{"weight", "pipelines"} {
				if n, _ := cmd.Flags().GetInt(flag); n < 1 && cmd.Flags().Changed(flag) {
					return usagef("--%s must be at least 1", flag)
				}
			}
			for i, root := range tenant.Roots {
				if tenant.Roots[i], err = filepath.Abs(root); err != nil {
					return err
				}
			}
			token, err := config.AddTenant(*file, args[0], tenant)
			if err != nil {
				return usageError{err}
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "added the tenant %s to %s\n", args[0], *file)
			return printToken(cmd, *file, token)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&tenant.Roots, "root", nil, "let it read the folder `DIR`; may be repeated")
	flags.IntVar(&tenant.Weight, "weight", 0, "its claim on CPU beside others, `N` from 1 (default 1)")
	flags.StringVar(&tenant.Quota.Memory, "memory", "", "its quota of memory, a `SIZE` (default 4GiB)")
	flags.StringVar(&tenant.Quota.Cache, "cache", "", "the `SIZE` of the cache within that (default: half)")
	flags.StringVar(&tenant.Quota.Disk, "disk", "", "its quota of disk, a `SIZE` (default 10GiB)")
	flags.IntVar(&tenant.Quota.Pipelines, "pipelines", 0, "let it run `N` pipelines at once (default 16)")
	return cmd
}
