// Command cedar-engine runs, explains and previews input pipelines.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/service/server/tenant"
)

// The exit statuses.
const (
	exitDone   = 0
	exitFailed = 1 // while running
	exitUsage  = 2 // a bad pipeline or command line
)

func main() {
	tenant.Enter()
	os.Exit(execute(os.Args[1:], os.Stdout, os.Stderr))
}

func execute(args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal asks the command to stop, and a second one ends the process.
	context.AfterFunc(ctx, stop)

	root := newRoot(stdout, stderr)
	root.SetArgs(args)
	started := noteStart(root)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	fmt.Fprintf(stderr, "error: %v\n", err)
	if !*started {
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", command.CommandPath())
		return exitUsage
	}
	if isUsage(err) {
		return exitUsage
	}
	return exitFailed
}

// usageError is a fault of the command line that only the command itself can find.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func isUsage(err error) bool {
	_, usage := errors.AsType[usageError](err)
	_, document := errors.AsType[*engine.DocumentError](err)
	return usage || document
}
