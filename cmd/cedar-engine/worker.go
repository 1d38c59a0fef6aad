package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/internal/heaplimit"
	"github.com/cedar-engine/cedar-engine/service/bundle"
	"github.com/cedar-engine/cedar-engine/service/link"
	"github.com/cedar-engine/cedar-engine/service/server/tenant"
	"github.com/cedar-engine/cedar-engine/service/worker"
)

type workerFlags struct {
	listen, tokenFile, certificate, key   string
	json, exitWithStdin, verbose, sandbox bool
	quota                                 core.Quota
	cacheMemory, uploads                  int64
	config                                worker.WorkerConfig
}

func newWorkerCommand() *cobra.Command {
	w := &workerFlags{uploads: 16 << 30}
	cmd := &cobra.Command{
		Use: "worker", Short: "Run steps for loaders on other machines", Args: cobra.NoArgs,
		Long: "Run steps for loaders on other machines, which name this address in --remote.\n" +
			"Without a token it serves only its own user. Off loopback it needs TLS keys and a token.",
		RunE: func(cmd *cobra.Command, _ []string) error { return w.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&w.listen, "listen", "127.0.0.1:7400", "listen on `ADDR`, where port 0 picks a free one")
	flags.BoolVar(&w.json, "json", false, "print the address as one line of JSON")
	flags.StringVar(&w.tokenFile, "token-file", "", "require the token in `FILE` (default: the token in $"+worker.TokenVariable+")")
	flags.StringVar(&w.certificate, "tls-cert", "", "serve TLS with the certificate in `FILE` (default: $CEDAR_TLS_CERT, a path or PEM text)")
	flags.StringVar(&w.key, "tls-key", "", "take its key from `FILE` (default: $CEDAR_TLS_KEY, a path or PEM text)")
	flags.BoolVar(&w.config.Programs, "allow-subprocess", false, "run subprocess plugins and Python functions, that is, any code that a loader sends")
	flags.BoolVar(&w.sandbox, "sandbox", false, "work for the tenants of a shared server, each in a confined process of its own")
	flags.IntVar(&w.quota.Workers, "workers", 0, "work on `N` samples at once (default: the cores allowed)")
	flags.Var((*byteSize)(&w.quota.Memory), "memory", "the memory budget (default: half of what is available)")
	flags.Var((*byteSize)(&w.cacheMemory), "cache-memory", "the cache's part of that budget (default: half)")
	flags.StringVar(&w.config.CacheDir, "cache-dir", "", "also cache results on disk, in `DIR`")
	flags.Var((*byteSize)(&w.config.CacheDisk), "cache-disk", "the most that the disk cache may take (default: half of the free space)")
	flags.Var((*byteSize)(&w.uploads), "uploads", "the most that loaders' plugins and assets may take on disk")
	flags.BoolVar(&w.exitWithStdin, "exit-with-stdin", false, "exit when standard input closes, so as not to outlive a parent")
	flags.BoolVarP(&w.verbose, "verbose", "v", false, "log the engine's decisions")
	for _, name := range []string{"cache-memory", "cache-dir", "cache-disk", "uploads"} {
		cmd.MarkFlagsMutuallyExclusive("sandbox", name) // Each tenant has its own.
	}
	return cmd
}

func (w *workerFlags) run(cmd *cobra.Command) error {
	if cmd.Flags().Changed("cache-memory") {
		w.quota.CacheMemory = &w.cacheMemory
	}
	w.config.Log = newLog(cmd.ErrOrStderr(), w.verbose)
	if err := cmp.Or(w.checkSizes(), w.readSecrets()); err != nil {
		return usageError{err}
	}
	worker, err := w.build()
	if err != nil {
		return usageError{err}
	}
	listener, err := link.Listen(w.listen, w.config.Keys != nil, w.config.Token != "")
	if _, busy := errors.AsType[*net.OpError](err); busy {
		return err
	} else if err != nil {
		return usageError{err}
	}
	defer listener.Close()
	if address := listener.Addr().String(); w.json {
		err = printJSON(cmd.OutOrStdout(), map[string]string{"address": address})
	} else {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "listening on", address)
	}
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	if w.exitWithStdin {
		go func() {
			_, _ = io.Copy(io.Discard, cmd.InOrStdin()) // A broken input has ended too.
			stop()
		}()
	}
	return worker.Serve(ctx, listener)
}

func (w *workerFlags) readSecrets() (err error) {
	// Plugins inherit the environment, and have no use for these.
	take := func(variable string) string {
		defer os.Unsetenv(variable)
		return os.Getenv(variable)
	}
	if w.config.Token = take(worker.TokenVariable); w.tokenFile != "" {
		text, err := os.ReadFile(w.tokenFile)
		if err != nil {
			return fmt.Errorf("cannot read the token: %w", err)
		}
		if w.config.Token = strings.TrimSpace(string(text)); w.config.Token == "" {
			return fmt.Errorf("%s holds no token", w.tokenFile)
		}
	}
	key := cmp.Or(w.key, take("CEDAR_TLS_KEY"))
	if !link.IsPEM(key) {
		w.key = key
	}
	w.config.Keys, err = link.ServerKeys(cmp.Or(w.certificate, take("CEDAR_TLS_CERT")), key)
	return err
}

func (w *workerFlags) checkSizes() error {
	switch {
	case w.quota.Workers < 0:
		return errors.New("--workers cannot be negative")
	case w.quota.Memory > 0 && w.cacheMemory >= w.quota.Memory:
		return errors.New("--cache-memory must be less than --memory, which it is part of")
	}
	return nil
}

type listenerServer interface {
	Serve(context.Context, net.Listener) error
}

func (w *workerFlags) build() (listenerServer, error) {
	cache, err := filepath.Abs(storage.CacheDir())
	if err != nil {
		return nil, err
	}
	if c := w.config; w.sandbox {
		host := &tenant.Host{
			Token: c.Token, Keys: c.Keys, Dir: filepath.Join(cache, "tenants"), Secrets: []string{w.tokenFile, w.key},
			Workers: w.quota.Workers, Memory: w.quota.Memory, Programs: c.Programs, Log: c.Log,
		}
		return host, host.Check()
	}
	if w.quota.Memory > 0 {
		heaplimit.Set(w.quota.Memory)
	}
	w.config.Shared = core.NewShared(w.quota)
	if w.config.Store, err = bundle.OpenStore(filepath.Join(cache, "uploads"), bundle.Limits{Total: w.uploads}); err != nil {
		return nil, err
	}
	return worker.NewWorker(w.config)
}

// byteSize is a flag such as 4GiB.
type byteSize int64

func (b *byteSize) Type() string { return "SIZE" }

func (b *byteSize) String() string {
	if *b == 0 {
		return ""
	}
	return humanize.IBytes(uint64(*b))
}

func (b *byteSize) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	if err != nil || size > math.MaxInt64/4 {
		return errors.New("give a size such as 512MiB or 4GiB")
	}
	*b = byteSize(size)
	return nil
}
