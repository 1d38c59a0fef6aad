package main

import (
	"fmt"
	"net"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/service/deferred"
)

// newDeferredCommand is how a worker of the drop-in loader starts its engine.
func newDeferredCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "deferred", Short: "Compute images for the parent process", Hidden: true, Args: cobra.NoArgs}
	socket := cmd.Flags().Int("socket", -1, "the descriptor of a connected Unix socket")
	sharers := cmd.Flags().Int("sharers", 1, "the number of such processes that share the cores")
	cmd.RunE = func(*cobra.Command, []string) error {
		if *sharers < 1 {
			return usagef("--sharers must be at least 1")
		}
		file := os.NewFile(uintptr(*socket), "worker")
		defer file.Close()
		conn, _ := net.FileConn(file)
		worker, ok := conn.(*net.UnixConn)
		if !ok {
			return fmt.Errorf("descriptor %d is not a Unix socket", *socket)
		}
		defer worker.Close()
		threads := (runtime.GOMAXPROCS(0) + *sharers - 1) / *sharers
		return deferred.Serve(worker, threads)
	}
	return cmd
}
