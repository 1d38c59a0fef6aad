package main

import (
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/internal/shell"
	"github.com/cedar-engine/cedar-engine/service/server"
	"github.com/cedar-engine/cedar-engine/service/server/config"
)

func newServeCommand() *cobra.Command {
	var (
		file            string
		options         server.Options
		asJSON, verbose bool
	)
	cmd := &cobra.Command{
		Use:   "serve [--config FILE]",
		Short: "Run many tenants' pipelines, each tenant's in a sandbox",
		Long: "Run many tenants' pipelines, each tenant's in a sandbox.\n\n" +
			"With no file there is one tenant, who may read the current folder, and its token is printed.\n" +
			"SIGHUP reloads the file, as does a change to it. SIGTERM lets jobs finish for a while, and stops.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("serve takes no arguments; to name its file, write --config %s", shell.Quote(args[0]))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, token, err := serverConfig(file)
			if err != nil {
				return usageError{err}
			}
			reload := make(chan os.Signal, 1)
			if verbose {
				options.LogLevel = slog.LevelDebug
			}
			signal.Notify(reload, syscall.SIGHUP)
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // A reader of the log that goes away must not end all jobs.
			options.Reload, options.Log = reload, cmd.ErrOrStderr()
			s, err := server.New(c, options)
			if err != nil {
				return usageError{err}
			}
			announce(cmd, s.Address(), token, c.TLS != nil, asJSON)
			return s.Run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&file, "config", "c", "", "read tenants and settings from `FILE`")
	flags.StringVar(&options.Listen, "listen", "", "listen on `ADDR`, where port 0 picks one (default: the file's, else "+config.DefaultListen+")")
	flags.BoolVar(&options.Lenient, "allow-unconfined", false, "start even if the kernel cannot keep tenants apart")
	flags.BoolVar(&asJSON, "json", false, "print one JSON line with the address, and with no file the token")
	flags.BoolVarP(&verbose, "verbose", "v", false, "log more")
	return cmd
}

func serverConfig(file string) (c *config.Config, token string, err error) {
	if file != "" {
		c, err = config.Load(file)
		return c, "", err
	}
	root, err := os.Getwd()
	if err != nil {
		return nil, "", err
	}
	return config.Single(root, strings.TrimSpace(os.Getenv("CEDAR_TOKEN"))) // as clients do
}

// announce ignores errors, since a server is of use even if nobody reads its output.
func announce(cmd *cobra.Command, address, token string, secure, asJSON bool) {
	out, scheme := cmd.OutOrStdout(), "http"
	if asJSON {
		_ = printJSON(out, struct {
			Address string `json:"address"`
			Token   string `json:"token,omitempty"`
		}{address, token})
		return
	}
	if secure {
		scheme = "https"
	}
	fmt.Fprintf(out, "Serving on %s. The status page is at %s://%[1]s/\n", address, scheme)
	if token == "" {
		return
	}
	fmt.Fprintf(out, "  export CEDAR_TOKEN=%s\n  cedar-engine run PIPELINE --server %s\n", shell.Quote(token), address)
	if _, err := os.Stat(defaultServerFile); err == nil {
		fmt.Fprintf(out, "%s is not in use, and this token can read it. To serve its tenants, pass --config %[1]s\n", defaultServerFile)
	}
}
