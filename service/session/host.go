package session

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/internal/arena"
	"github.com/cedar-engine/cedar-engine/service/internal/callback"
	"github.com/cedar-engine/cedar-engine/service/session/internal/fetch"
)

// Host is what a session gets from the process that runs it. Every member may be nil.
type Host struct {
	// Memory, which the client must have mapped, lends large fields rather than sending them.
	Memory *arena.Arena
	// Shared is what the session's loader has in common with those of other sessions.
	Shared *core.Shared
	// RankProcess is the id of the client's process, if that is on this machine.
	RankProcess int
	// Remote lets the client name workers, which this process then connects to.
	Remote bool
	// fetchers lets the client have any local file read, and its workers join it.
	fetchers *fetch.Registry
	// Parse replaces Document.Parse.
	Parse func(Document) (*engine.Document, error)
	// Vet may refuse or rewrite a document and its options, before any of its plugins is loaded.
	Vet func(context.Context, *engine.Document, *engine.Options) error
	// Opened is told of the open loader, and closing is called before that closes. In between any
	// goroutine may call its Stats.
	Opened func(*engine.Loader) (closing func())
}

// Document is a pipeline as a call carries it.
type Document struct {
	Text  string `json:"text"`
	Path  string `json:"path"`
	Saved bool   `json:"saved"` // the file at Path holds Text
	// Pinning has the keys lock, locked and offline.
	Pinning pipeline.Pinning `json:"pinning"`
	// Pins replace the references of plugins, by name. A client whose lock file is elsewhere has applied it so.
	Pins map[string]string `json:"pins,omitempty"`
	// Bundle names the files that were uploaded for it. Only a Host's Parse reads it.
	Bundle json.RawMessage `json:"bundle,omitempty"`
}

// Parse reads the text.
func (d Document) Parse() (*engine.Document, error) {
	doc, err := engine.Parse([]byte(d.Text), d.Path)
	if err == nil {
		doc.Pinning = d.Pinning
	}
	return doc, err
}

// admit is the one way from a client's document to one that may be opened.
func (h Host) admit(ctx context.Context, d Document, inClient callback.Offers, options *engine.Options) (*engine.Document, error) {
	parse := Document.Parse
	if h.Parse != nil {
		parse = h.Parse
	}
	doc, err := parse(d)
	if err != nil {
		return nil, err
	}
	doc.Plugins = slices.DeleteFunc(doc.Plugins, func(p pipeline.Plugin) bool {
		_, offered := inClient[p.Name]
		return offered
	})
	for i, p := range doc.Plugins {
		if reference, ok := d.Pins[p.Name]; ok && p.Ref != "" {
			doc.Plugins[i].Ref, doc.Plugins[i].Pinning = reference, pipeline.Pinning{Offline: p.Pinning.Offline}
		}
	}
	options.Shared, options.RankProcess = h.Shared, h.RankProcess
	if h.Vet != nil {
		err = h.Vet(ctx, doc, options)
	}
	return doc, err
}
