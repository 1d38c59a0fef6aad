package main

import (
	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/internal/service"
)

// newAttachCommand is how the Python package starts its engine.
func newAttachCommand() *cobra.Command {
	var socket, memory int
	cmd := &cobra.Command{
		Use: "attach", Short: "Serve the parent process over inherited descriptors", Hidden: true, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return service.ServeParent(socket, memory, service.ServeAlone) },
	}
	cmd.Flags().IntVar(&socket, "socket", -1, "the descriptor of a connected stream socket")
	cmd.Flags().IntVar(&memory, "memory", -1, "the descriptor of an empty file for batches")
	cmd.MarkFlagsOneRequired("socket")
	cmd.MarkFlagsRequiredTogether("socket", "memory")
	return cmd
}
