package engine

import (
	"context"
	"errors"
	"io"

	"github.com/cedar-engine/cedar-engine/core"
)

// Host runs a pipeline's steps for loaders in other processes, and owns its plugins.
type Host struct {
	*core.Host
	// Failures has the error of each plugin that did not load. Loaders run those plugins' steps themselves.
	Failures []error
	plugins  io.Closer
}

// OpenHost loads those of a document's plugins that work on this machine. The context bounds only the call.
func OpenHost(ctx context.Context, doc *Document, options Options) (*Host, error) {
	// A worker is no rank, even if the launcher of a job starts it.
	options.Rank, options.WorldSize, options.LocalRanks = 0, 1, max(options.LocalRanks, 1)
	setup, err := core.Prepare(doc, options)
	if err != nil {
		return nil, err
	}
	catalog, err := newCatalog(nil)
	if err != nil {
		return nil, err
	}
	plugins, failures := addPlugins(ctx, catalog, doc, setup)
	host := &Host{setup.Host(ctx, catalog), failures, plugins}
	if ctx.Err() != nil {
		return nil, errors.Join(ctx.Err(), host.Close())
	}
	return host, nil
}

// Close ends the plugins. No call may be running.
func (h *Host) Close() error { return errors.Join(h.Host.Close(), h.plugins.Close()) }
