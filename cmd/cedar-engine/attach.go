package main

import (
	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/service/client"
	"github.com/cedar-engine/cedar-engine/service/session"
)

// newAttachCommand is how the Python package starts its engine.
func newAttachCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "attach", Short: "Serve the parent process over inherited descriptors", Hidden: true, Args: cobra.NoArgs}
	flags := cmd.Flags()
	socket := flags.Int("socket", -1, "the descriptor of a connected stream socket")
	memory := flags.Int("memory", -1, "the descriptor of an empty file for batches")
	ranks := flags.Int("ranks", -1, "the descriptor of a listening socket, to serve all ranks of this machine")
	server := flags.String("server", "", "relay to the shared server at `ADDR`")
	cmd.MarkFlagsOneRequired("socket", "ranks")
	cmd.MarkFlagsRequiredTogether("socket", "memory")
	cmd.MarkFlagsMutuallyExclusive("server", "ranks")
	cmd.RunE = func(*cobra.Command, []string) error {
		switch {
		case *ranks >= 0:
			return session.ServeRanks(*ranks)
		case flags.Changed("server"):
			return session.ServeParent(*socket, *memory, client.Relay(*server))
		}
		return session.ServeParent(*socket, *memory, session.ServeAlone)
	}
	return cmd
}
