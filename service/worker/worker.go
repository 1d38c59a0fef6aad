package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/service/bundle"
	"github.com/cedar-engine/cedar-engine/service/link"
)

// callsPerLease bounds the requests of one loader that are in memory. Flow control holds back the rest.
const callsPerLease = 512

// WorkerConfig says what a Worker may use. No document changes any of it.
type WorkerConfig struct {
	Store *bundle.Store
	// Shared holds the cores, the memory and the memory cache, which outlives a loader's connection.
	Shared *core.Shared
	// CacheDir, if set, holds a cache of up to CacheDisk bytes.
	CacheDir  string
	CacheDisk int64

	// Token, if set, is required of every stream. Without one, only this process's user is served. Keys turn TLS on.
	Token string
	Keys  *tls.Config
	// Programs allows subprocess plugins, with which a loader can run anything as the worker's user.
	Programs bool
	// Vet may refuse or rewrite a document before it opens. It then also answers for references to registries,
	// and for a document's folder that does not exist here.
	Vet func(context.Context, *engine.Document, *engine.Options) error
	Log *slog.Logger
}

// Worker runs steps for any number of loaders. All that it keeps can be sent or computed again.
type Worker struct {
	config  WorkerConfig
	version version
	user    int
	hosts   hosts
	leases  sync.Map // of *activeLease, by id
}

// activeLease is one loader's hold on an open document.
type activeLease struct {
	host  *engine.Host
	slots chan struct{}
	over  context.Context
	// calls is held for reading by each call, so that the host is not closed under one.
	calls sync.RWMutex
}

// NewWorker checks the configuration.
func NewWorker(config WorkerConfig) (*Worker, error) {
	if config.Store == nil || config.Shared == nil {
		return nil, errors.New("a worker needs a store and shared resources")
	}
	config.Log = cmp.Or(config.Log, slog.Default())
	return &Worker{config: config, version: ownVersion, user: os.Geteuid()}, link.Client{Token: config.Token}.Check()
}

// Serve answers on the listener until ctx ends. It then drops its calls, which loaders make again elsewhere,
// and returns once its plugins have ended.
func (w *Worker) Serve(ctx context.Context, listener net.Listener) error {
	server := link.NewServer(w.config.Keys, maxMessage, grpc.WaitForHandlers(true))
	link.Register(server, service, map[string]link.Handler{"Open": w.guard(w.open), "Call": w.guard(w.call)})
	defer server.Stop()
	defer context.AfterFunc(ctx, server.Stop)()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

func (w *Worker) guard(handle link.Handler) link.Handler {
	return func(stream link.Stream) error {
		if w.config.Token != "" && !link.HasToken(stream.Context(), w.config.Token) {
			return status.Error(codes.Unauthenticated, "the token is missing or wrong; set "+TokenVariable+" to the worker's")
		}
		return handle(stream)
	}
}

func (w *Worker) open(stream link.Stream) error {
	ctx := stream.Context()
	if w.config.Token == "" {
		// A call needs the secret id of a lease, so this covers calls too.
		if err := link.CheckUser(ctx, w.user); err != nil {
			return status.Errorf(codes.Unauthenticated, "%v; to share it, give it and its loaders a token in %s", err, TokenVariable)
		}
	}
	var greeting hello
	// Another version's hello may not fit, but its version will have been read.
	if err := stream.ReceiveJSON(&greeting); greeting.version != w.version && greeting.Protocol != 0 {
		return status.Errorf(codes.FailedPrecondition, "it runs version %s of cedar-engine and the loader version %s; install the same on both", w.version, greeting.version)
	} else if err != nil || greeting.Protocol == 0 {
		return status.Error(codes.InvalidArgument, "the loader did not name its version")
	}
	if err := stream.SendJSON(capabilities{Programs: w.config.Programs}); err != nil {
		return err
	}
	manifest, err := w.config.Store.Receive(stream, func(m bundle.Manifest) error {
		if m.HasPrograms() && !w.config.Programs {
			return errNoPrograms
		}
		return nil
	})
	if err != nil {
		return err
	}
	host, release, err := w.hosts.acquire(keyOf(manifest, greeting.Dir), func() (*engine.Host, error) {
		return w.openHost(ctx, manifest, greeting.Dir)
	})
	if err != nil {
		return err
	}
	defer release()
	w.config.Log.Info(fmt.Sprintf("a loader of %q has joined", manifest.Path))
	defer w.config.Log.Info(fmt.Sprintf("a loader of %q has left", manifest.Path))
	return w.lend(stream, host)
}

// lend lets calls use the host until the loader hangs up, and returns when none does.
func (w *Worker) lend(stream link.Stream, host *engine.Host) error {
	over, end := context.WithCancel(stream.Context())
	granted, t := lease{ID: rand.Text()}, &activeLease{host: host, slots: make(chan struct{}, callsPerLease), over: over}
	for _, failure := range host.Failures {
		granted.Failures = append(granted.Failures, failure.Error())
	}
	w.leases.Store(granted.ID, t)
	err := stream.SendJSON(granted)
	if err == nil {
		<-over.Done()
	}
	end()
	w.leases.Delete(granted.ID)
	t.calls.Lock()
	defer t.calls.Unlock()
	return err
}

var errNoLease = status.Error(codes.NotFound, "it no longer has the pipeline open")

func (w *Worker) call(stream link.Stream) error {
	found, ok := w.leases.Load(link.Header(stream.Context(), leaseHeader))
	if !ok {
		return errNoLease
	}
	t := found.(*activeLease)
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	defer context.AfterFunc(t.over, cancel)()
	select {
	case t.slots <- struct{}{}:
		defer func() { <-t.slots }()
	case <-ctx.Done():
		return errNoLease
	}
	var request *[]byte
	err := stream.ReceiveWith(func(message io.Reader, size int) error {
		request = link.NewBuffer(size)
		_, err := io.ReadFull(message, *request)
		return err
	})
	if err != nil {
		return err
	}
	defer link.FreeBuffer(request)
	reply, err := t.answer(ctx, *request)
	if err != nil {
		return err
	}
	return stream.SendBuffer(reply)
}

func (t *activeLease) answer(ctx context.Context, request []byte) (*[]byte, error) {
	t.calls.RLock()
	defer t.calls.RUnlock()
	if t.over.Err() != nil {
		return nil, errNoLease
	}
	buffer := new([]byte)
	reply, err := t.host.Answer(ctx, request, func(n int) []byte {
		buffer = link.NewBuffer(n)
		return *buffer
	})
	*buffer = reply
	return buffer, err
}
