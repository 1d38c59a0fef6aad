// Package server runs many tenants' pipelines, each tenant's in a confined process of its own.
//
// It holds the secrets, so it runs no tenant's code and parses no document or data. It checks who is
// calling, admits jobs, and passes their bytes on.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/cedar-engine/cedar-engine/service/internal/fair"
	"github.com/cedar-engine/cedar-engine/service/link"
	"github.com/cedar-engine/cedar-engine/service/server/config"
	"github.com/cedar-engine/cedar-engine/service/server/internal/status"
	"github.com/cedar-engine/cedar-engine/service/wire"
)

const (
	idleConnection = 2 * time.Minute
	// lastWords is how long clients get, at the end, to learn why their jobs ended.
	lastWords = time.Second
	// window is how far a client may send ahead on each call, at the cost of the server's memory.
	window   = 1 << 20
	logLines = 4096
)

// Options are what the command line adds to the configuration.
type Options struct {
	// Listen replaces the configuration's address.
	Listen string
	// Lenient starts tenants with whatever confinement the kernel has, be that none.
	Lenient bool
	// Log gets a line of JSON for each record of LogLevel or above.
	Log      io.Writer
	LogLevel slog.Level
	// Reload asks for the configuration to be read again, and the audit log to be reopened.
	Reload <-chan os.Signal
}

// Server is listening once New returns.
type Server struct {
	options   Options
	log       *slog.Logger
	state     *stateFolder
	audit     *auditLog
	scheduler fair.Scheduler
	mux       *listenerMux
	monitor   *status.Monitor

	settings  atomic.Pointer[settings]
	reloading chan struct{} // holds one value during a reload
	read      atomic.Value  // the stamp of the files at the last reload, good or bad
	draining  atomic.Bool
	tasks     sync.WaitGroup // everything that Run waits for

	mu       sync.Mutex
	accounts map[string]*account // the operator's has no name
	calls    map[*call]struct{}
}

// New checks that the configuration can be served, and listens. The caller must call Run.
func New(c *config.Config, options Options) (*Server, error) {
	s := &Server{
		options: options, reloading: make(chan struct{}, 1),
		accounts: map[string]*account{}, calls: map[*call]struct{}{},
	}
	s.monitor = status.New(s.snapshot, s.viewer)
	s.log = slog.New(slog.NewJSONHandler(newLogQueue(options.Log, logLines, time.Second), &slog.HandlerOptions{Level: options.LogLevel}))
	if err := s.open(c); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Server) open(c *config.Config) (err error) {
	// The file may have changed since the caller read it, and no later stamp would show that.
	if s.read.Store(stampOf(c)); c.File != "" {
		if c, err = config.Load(c.File); err != nil {
			return err
		}
	}
	first, err := s.prepare(c)
	if err != nil {
		return err
	}
	listener, err := link.Listen(cmp.Or(s.options.Listen, c.Listen), c.TLS != nil, true)
	if err != nil {
		return err
	}
	if s.state, err = lockState(c); err == nil {
		if s.audit, err = openAudit(s.state.path("audit.log"), largestAudit, s.log); err == nil {
			s.scheduler, err = fair.New(c.Cgroup)
		}
	}
	if err != nil {
		return errors.Join(err, listener.Close(), s.state.close())
	}
	s.apply(first)
	s.mux = newListenerMux(listener, s.certificate)
	return nil
}

// Address has the port that was picked, if 0 was asked for.
func (s *Server) Address() string { return s.mux.listener.Addr().String() }

// Run serves until ctx ends, and then drains.
func (s *Server) Run(ctx context.Context) error {
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	memorySocket, err := wire.ListenForMemory()
	if err != nil {
		s.log.Warn("local clients get no shared memory", "error", err)
	} else {
		defer memorySocket.Close()
	}
	rpc := link.NewServer(nil, wire.MaxMessage, grpc.StaticStreamWindowSize(window), grpc.KeepaliveParams(keepalive.ServerParameters{
		MaxConnectionIdle: idleConnection, Time: 30 * time.Second, Timeout: 30 * time.Second,
	}))
	wire.Register(rpc, gate{s}, memorySocket)
	web := s.newWebServer(s.monitor)

	s.tasks.Go(s.mux.accept)
	s.tasks.Go(func() { s.stopped("gRPC", rpc.Serve(s.mux.rpc)) })
	s.tasks.Go(func() { s.stopped("HTTP", web.Serve(s.mux.http)) })
	s.tasks.Go(func() { s.monitor.Run(life) })
	s.tasks.Go(func() { s.runTimers(life) })
	s.audit.record("started", "address", s.Address(), "tls", s.mux.tls != nil, "sharing", s.scheduler.Method(), "pid", os.Getpid())

	<-ctx.Done()
	s.drain()
	err = errors.Join(s.mux.listener.Close(), web.Close())
	impatience := time.AfterFunc(lastWords, rpc.Stop)
	rpc.GracefulStop()
	impatience.Stop()
	end()
	for _, a := range s.allAccounts() {
		a.retire()
	}
	s.tasks.Wait()
	s.scheduler.Close()
	s.audit.record("stopped")
	return errors.Join(err, s.audit.close(), s.state.close())
}

func (s *Server) stopped(protocol string, err error) {
	if err != nil && err != http.ErrServerClosed && err != grpc.ErrServerStopped {
		s.log.Error(fmt.Sprintf("serving %s failed", protocol), "error", err)
	}
}

var errDraining = wire.Errorf(wire.Unavailable, "the server is shutting down")

// drain lets jobs finish for a while. The clients of the rest resume on the next server.
func (s *Server) drain() {
	s.draining.Store(true)
	patience := s.config().Timeouts.Drain
	s.audit.record("draining", "jobs", s.countJobs(), "at_most", patience.String())
	for deadline := time.Now().Add(patience); s.countJobs() > 0 && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	s.endCalls(func(*call) error { return errDraining })
}

func (s *Server) countJobs() (n int) {
	for _, a := range s.allAccounts() {
		n += len(a.runningJobs())
	}
	return n
}

// runTimers does all that is driven by time.
func (s *Server) runTimers(ctx context.Context) {
	ticker := time.NewTicker(500 * time.Millisecond)
	defer ticker.Stop()
	var swept time.Time
	charged := ownCPU()
	var looking atomic.Bool // A dead mount would otherwise take a thread at every tick.
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.options.Reload:
			s.audit.reopen()
			go s.reload(bySignal) // A dead mount could hold it up.
		case now := <-ticker.C:
			if !looking.Swap(true) {
				go func() {
					defer looking.Store(false)
					s.reloadIfChanged()
				}()
			}
			if now.Sub(swept) >= time.Hour {
				swept = now
				go s.deleteRemoved(now)
			}
			used := ownCPU()
			s.chargeRelaying(used - charged)
			charged = used
			s.endExpiredCalls(now)
			for _, a := range s.allAccounts() {
				a.releaseUnused(now)
			}
		}
	}
}
