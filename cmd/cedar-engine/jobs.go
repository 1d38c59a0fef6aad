package main

import (
	"context"
	"errors"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/service/client"
	"github.com/cedar-engine/cedar-engine/service/server/config"
	"github.com/cedar-engine/cedar-engine/service/wire"
)

func newJobsCommand() *cobra.Command {
	const short = "List or cancel the jobs on a server"
	cmd := &cobra.Command{
		Use: "jobs", Short: short, Args: cobra.NoArgs, RunE: onServer(listJobs),
		Long: short + ".\n\nA tenant's token in CEDAR_TOKEN reaches that tenant's jobs, and the operator's reaches all.",
	}
	cmd.PersistentFlags().String("server", config.DefaultListen, "ask the server at `ADDR`, with the token in $CEDAR_TOKEN")
	list := &cobra.Command{Use: "list", Short: "List running jobs", Args: cobra.NoArgs, RunE: onServer(listJobs)}
	for _, c := range []*cobra.Command{cmd, list} {
		c.Flags().Bool("json", false, "print one JSON list")
	}
	cmd.AddCommand(list, &cobra.Command{
		Use: "cancel ID...", Short: "End jobs, whose clients then fail", Args: cobra.MinimumNArgs(1), RunE: onServer(cancelJobs),
	})
	return cmd
}

func onServer(run func(context.Context, *cobra.Command, wire.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		address, _ := cmd.Flags().GetString("server")
		c, err := client.ConfigFromEnv(address, nil)
		if err != nil {
			return err
		}
		conn, err := c.Keys.Dial(address)
		if err != nil {
			return usageError{err}
		}
		defer conn.Close()
		ctx, stop := context.WithTimeoutCause(cmd.Context(), 2*time.Minute, errors.New("it did not answer"))
		defer stop()
		if err := run(ctx, cmd, wire.Client{Conn: conn}, args); err != nil {
			return fmt.Errorf("server %s: %w", address, err)
		}
		return nil
	}
}

func listJobs(ctx context.Context, cmd *cobra.Command, server wire.Client, _ []string) error {
	jobs, err := server.Jobs(ctx)
	if err != nil {
		return err
	}
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		return printJSON(cmd.OutOrStdout(), jobs)
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "id\ttenant\tage\tcores\tmemory\tworkers\tsamples\tsamples/s\tbottleneck\tname")
	for _, j := range jobs {
		fmt.Fprintf(table, "%s\t%s\t%v\t%.2f\t%s\t%d\t%s\t%s\t%s\t%s\n", j.ID, j.Tenant, time.Since(j.Started).Round(time.Second),
			j.Cores, humanize.IBytes(uint64(j.MemoryBytes)), j.Workers,
			humanize.Comma(j.Samples), humanize.CommafWithDigits(j.SamplesPerSecond, 1), j.Bottleneck, j.Name)
	}
	return table.Flush()
}

func cancelJobs(ctx context.Context, cmd *cobra.Command, server wire.Client, ids []string) error {
	for _, id := range ids {
		if err := server.Cancel(ctx, id); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "cancelled", id)
	}
	return nil
}
