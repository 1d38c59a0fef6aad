package tenant

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/cedar-engine/cedar-engine/service/internal/fair"
	"github.com/cedar-engine/cedar-engine/service/internal/grants"
	"github.com/cedar-engine/cedar-engine/service/link"
)

const (
	// linger keeps a process, and so its cache, for a tenant's next job.
	linger = 2 * time.Minute
	// guestTasks bounds the threads and processes of one tenant on a worker.
	guestTasks = 4096
)

// Host is a remote worker for servers. It runs each tenant's steps in a process like the one on the server, by the
// grants that the server sends. So whoever has its token is trusted as its operator is.
type Host struct {
	// Token is required. Keys turn TLS on.
	Token string
	Keys  *tls.Config
	// Dir gets a folder for each tenant. No tenant may be granted it, or any of Secrets.
	Dir     string
	Secrets []string
	Workers int
	// Memory is the most that one tenant may have, whatever its quota on the server.
	Memory int64
	// Programs allows tenants' installed plugins, which must lie at the same paths as on the server.
	Programs bool
	Log      *slog.Logger

	scheduler fair.Scheduler
	mu        sync.Mutex
	processes []*tenantProcess
}

type tenantProcess struct {
	*Process
	tunnels int
	idle    *time.Timer
}

// Check says why the Host cannot serve.
func (h *Host) Check() error {
	if h.Token == "" {
		return errors.New("a worker with a sandbox needs a token, since the server that calls it says what a tenant may read")
	}
	return Check(grants.Grants{})
}

// Serve answers on the listener until ctx ends, and then stops the tenants' processes.
func (h *Host) Serve(ctx context.Context, listener net.Listener) (err error) {
	if err := h.Check(); err != nil {
		return err
	}
	if h.scheduler, err = fair.New(""); err != nil {
		return err
	}
	defer h.scheduler.Close()
	server := link.NewServer(h.Keys, maxTunnelMessage, grpc.WaitForHandlers(true))
	link.Register(server, tunnelService, map[string]link.Handler{tunnelMethod: h.tunnel})
	defer context.AfterFunc(ctx, server.Stop)()
	if err = server.Serve(listener); ctx.Err() != nil {
		err = nil
	}
	server.Stop()
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, g := range h.processes {
		g.Stop()
	}
	return err
}

func (h *Host) tunnel(stream link.Stream) error {
	ctx := stream.Context()
	if !link.HasToken(ctx, h.Token) {
		return status.Error(codes.Unauthenticated, "it does not accept the token that the server's operator set for it")
	}
	var v tunnelRequest
	if err := errors.Join(stream.Send(), stream.ReceiveJSON(&v)); err != nil || v.Version != tunnelVersion {
		return errors.New("it runs another version of cedar-engine than the server; install the same on both")
	}
	g, err := h.receive(ctx, v)
	if err != nil {
		return err
	}
	defer h.leave(g)
	conn, err := g.control.open(controlMessage{Kind: controlWork})
	if err != nil {
		return err
	}
	defer conn.Close()
	if err = stream.Send(); err == nil {
		splice(ctx, stream, conn)
	}
	return err
}

func (h *Host) spec(v tunnelRequest) (Spec, error) {
	spec := Spec{
		Name: v.Name, Grants: v.Grants, Dir: filepath.Join(h.Dir, hex.EncodeToString(v.Identity[:12])), Workers: h.Workers,
		Weight: cmp.Or(v.Weight, 1), Memory: min(cmp.Or(v.Memory, h.Memory), cmp.Or(h.Memory, v.Memory)), Cache: v.Cache, Disk: v.Disk,
		Log: cmp.Or(h.Log, slog.Default()).With("tenant", v.Name),
	}
	if !h.Programs {
		spec.Grants.Plugins = nil
	}
	spec.Grants.Pin()
	for _, path := range append([]string{h.Dir}, h.Secrets...) {
		if path != "" && spec.Grants.Exposes(path) {
			spec.Log.Error("refused a tenant whose roots hold a file of the worker's own", "path", path)
			return spec, errors.New("this tenant's roots hold the worker's own files; its operator must move those")
		}
	}
	return spec, nil
}

// receive finds the process that has these walls, or starts one.
func (h *Host) receive(ctx context.Context, v tunnelRequest) (*tenantProcess, error) {
	spec, err := h.spec(v)
	if err != nil {
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.processes = slices.DeleteFunc(h.processes, func(g *tenantProcess) bool { return g.ended() })
	for _, g := range h.processes {
		// An idle one whose timer has fired is on its way out.
		if g.Update(spec) && (g.tunnels > 0 || g.idle.Stop()) {
			g.tunnels++
			return g, nil
		}
	}
	process, err := h.start(ctx, spec)
	if err != nil {
		return nil, fmt.Errorf("it cannot run this tenant: %w", err)
	}
	g := &tenantProcess{Process: process, tunnels: 1}
	h.processes = append(h.processes, g)
	return g, nil
}

func (h *Host) start(ctx context.Context, spec Spec) (*Process, error) {
	var share fair.Share
	spec.Started = func(pid int) (err error) {
		share, err = h.scheduler.Add(filepath.Base(spec.Dir), pid, fair.Limits{Weight: spec.Weight, Memory: spec.Memory, Tasks: guestTasks})
		return err
	}
	spec.Joined = func(pid int) error { return share.Join(pid) }
	process, err := Start(ctx, spec)
	if share != nil {
		go func() {
			if err == nil {
				<-process.Done()
			}
			if share.Close(); share.Exceeded() != nil {
				spec.Log.Warn(share.Exceeded().Error())
			}
		}()
	}
	return process, err
}

func (h *Host) leave(g *tenantProcess) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if g.tunnels--; g.tunnels == 0 {
		g.idle = time.AfterFunc(linger, g.Stop)
	}
}
