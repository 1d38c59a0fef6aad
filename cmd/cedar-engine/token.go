package main

import (
	"cmp"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/service/server/config"
)

const operatorLabel = "(operator)"

func newTokenCommand() *cobra.Command {
	return newConfigCommand("token", "Issue, list or revoke a server's tokens", newTokenIssueCommand, newTokenListCommand, newTokenRevokeCommand)
}

func newTokenIssueCommand(file *string) *cobra.Command {
	var (
		like     config.Token
		operator bool
		lasts    time.Duration
	)
	cmd := &cobra.Command{
		Use: "issue TENANT|--operator", Short: "Print a new token, of which the file keeps only a hash", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			tenant := cmp.Or(args...)
			if operator == (tenant != "") {
				return usagef("name either a tenant or --operator")
			}
			if lasts < 0 {
				return usagef("--expires must be a time from now, such as 720h")
			} else if lasts > 0 {
				like.Expires = time.Now().Add(lasts + time.Second).UTC().Truncate(time.Second)
			}
			token, err := config.Issue(*file, tenant, like)
			if err != nil {
				return usageError{err}
			}
			return printToken(cmd, *file, token)
		},
	}
	cmd.Flags().BoolVar(&operator, "operator", false, "for the operator, who sees and cancels all tenants' jobs")
	cmd.Flags().StringVar(&like.Note, "note", "", "keep `TEXT` beside it, such as who holds it")
	cmd.Flags().DurationVar(&lasts, "expires", 0, "end it after `TIME`, such as 720h (default: never)")
	return cmd
}

func printToken(cmd *cobra.Command, file, token string) error {
	fmt.Fprintf(cmd.ErrOrStderr(), "the token has the id %s, and cannot be shown again:\n", config.HashOf(token).ID())
	if _, err := fmt.Fprintln(cmd.OutOrStdout(), token); err != nil {
		return err
	}
	// The fault was in the file before it was changed.
	if _, err := config.Load(file); err != nil {
		return fmt.Errorf("the file was changed, but no server will follow it until this is mended: %w", err)
	}
	return nil
}

// loadTokens only warns of a fault that leaves the tokens readable, as it does not keep a server from revoking them.
func loadTokens(cmd *cobra.Command, file string) ([]config.Held, error) {
	c, err := config.Load(file)
	if c == nil {
		return nil, usageError{err}
	} else if err != nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: a server follows only revocations until this is mended: %v\n", err)
	}
	return c.Tokens(), nil
}

func newTokenListCommand(file *string) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the tokens' ids and holders", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			tokens, err := loadTokens(cmd, *file)
			if err != nil {
				return err
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "id\ttenant\texpires\tnote")
			for _, t := range tokens {
				expires := "never"
				if !t.Expires.IsZero() {
					expires = t.Expires.Format(time.RFC3339)
				}
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", t.Hash.ID(), cmp.Or(t.Tenant, operatorLabel), expires, t.Note)
			}
			return table.Flush()
		},
	}
}

func newTokenRevokeCommand(file *string) *cobra.Command {
	return &cobra.Command{
		Use: "revoke ID|TOKEN", Short: "Remove a token, which ends the jobs that were started with it", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			revoked, err := config.Revoke(*file, args[0])
			if err != nil {
				return usageError{err}
			}
			fmt.Fprintf(cmd.OutOrStdout(), "revoked %s of %s\n", revoked.Hash.ID(), cmp.Or(revoked.Tenant, operatorLabel))
			_, err = loadTokens(cmd, *file)
			return err
		},
	}
}
