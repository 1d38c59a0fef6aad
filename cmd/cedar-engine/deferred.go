package main

import (
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/internal/launcher"
	"github.com/cedar-engine/cedar-engine/internal/unixsocket"
	"github.com/cedar-engine/cedar-engine/service/deferred"
)

// newDeferredCommand is how a worker of the drop-in loader starts its engine.
func newDeferredCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "deferred", Short: "Compute images for the parent process", Hidden: true, Args: cobra.NoArgs}
	socket := cmd.Flags().Int("socket", -1, "the descriptor of a connected Unix socket")
	workers := cmd.Flags().Int("workers", 1, "the number of such processes that each rank starts")
	cmd.RunE = func(*cobra.Command, []string) error {
		if *workers < 1 {
			return usagef("--workers must be at least 1")
		}
		worker, err := unixsocket.Conn(os.NewFile(uintptr(*socket), "worker"))
		if err != nil {
			return fmt.Errorf("descriptor %d is not a Unix socket", *socket)
		}
		defer worker.Close()
		// Only the number of ranks on this host matters here, so a layout that is refused counts as one.
		layout, _ := launcher.Find(launcher.Request{Environ: os.Environ(), Provisional: true}, launcher.InPython)
		sharers := *workers * max(layout.LocalRanks, 1)
		threads := (runtime.GOMAXPROCS(0) + sharers - 1) / sharers
		return deferred.Serve(worker, threads)
	}
	return cmd
}
