package tenant

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"golang.org/x/net/netutil"

	"github.com/cedar-engine/cedar-engine/internal/objectstore"
	"github.com/cedar-engine/cedar-engine/registry"
	"github.com/cedar-engine/cedar-engine/service/internal/grants"
)

// A line carries HTTP. A request names what it wants in targetHeader. A reply with faultHeader is the broker's
// own: a refusal if its status is 403, and else a failure.
const (
	routeFetch, routePull     = "/fetch", "/pull"
	routeWorker, routePlugin  = "/worker", "/plugin"
	routeDecoder              = "/decoder"
	targetHeader, faultHeader = "Cedar-Target", "Cedar-Fault"
	mostLines                 = 256
)

// broker does for a tenant's process what takes a network or a secret.
type broker struct {
	spec      Spec // but for its Grants
	control   control
	access    atomic.Pointer[access]
	transport *http.Transport
	pulling   chan struct{} // one pull at a time bounds what a tenant can make the server store and hash
	refusedAt atomic.Int64  // in Unix seconds
	relayed   atomic.Int64
}

type access struct {
	grants.Grants
	keys     map[grants.S3]aws.CredentialsProvider // none for a public bucket
	services map[any]objectstore.Service           // by grant
	// current ends when other grants replace these.
	current context.Context
	replace context.CancelFunc
}

func newBroker(spec Spec) *broker {
	spec.Log = cmp.Or(spec.Log, slog.New(slog.DiscardHandler))
	b := &broker{spec: spec, pulling: make(chan struct{}, 1), transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		MaxIdleConnsPerHost: mostLines, IdleConnTimeout: 20 * time.Second, ResponseHeaderTimeout: patience, DisableCompression: true,
	}}
	b.update(spec.Grants)
	return b
}

func (b *broker) update(g grants.Grants) {
	if old := b.access.Load(); old != nil && reflect.DeepEqual(old.Grants, g) {
		return
	}
	a := &access{Grants: g, keys: map[grants.S3]aws.CredentialsProvider{}, services: b.services(g)}
	a.current, a.replace = context.WithCancel(context.Background())
	for _, s := range g.S3 {
		if s.CredentialsFile != "" {
			a.keys[s] = objectstore.FileKeys(s.CredentialsFile, cmp.Or(s.Profile, "default"))
		} else if s.AccessKeyID != "" {
			a.keys[s] = credentials.NewStaticCredentialsProvider(s.AccessKeyID, s.SecretAccessKey, s.SessionToken)
		}
	}
	if old := b.access.Swap(a); old != nil {
		old.replace()
	}
}

// serve answers a process until it has ended.
func (b *broker) serve(c control, ended <-chan struct{}) {
	b.control = c
	lines := &listener{close: c.Close, accept: func() (net.Conn, error) {
		if err := c.awaitSignal(); err != nil {
			return nil, err
		}
		return b.openRelayed(c, controlMessage{Kind: controlRequests})
	}}
	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{
		Handler: b.routes(), MaxHeaderBytes: 32 << 10, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	// If this fails while the process lives, it closes the control socket, at which the process exits.
	_ = server.Serve(netutil.LimitListener(lines, mostLines))
	<-ended
	cancel()
	_ = server.Close()
	b.transport.CloseIdleConnections()
}

func (b *broker) routes() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+routeFetch, b.fetch)
	routes.HandleFunc("GET "+routePull, b.pull)
	routes.HandleFunc("GET "+routeWorker, b.tunnel)
	routes.HandleFunc("GET "+routePlugin, b.plugin)
	routes.HandleFunc("GET "+routeDecoder, b.decoder)
	return routes
}

// refuse tells the tenant what it may reach instead, and logs at most once a second.
func (b *broker) refuse(w http.ResponseWriter, target, what string, granted []string) {
	if now := time.Now().Unix(); b.refusedAt.Swap(now) != now {
		b.spec.Log.Warn("refused a request that the grants do not cover", "target", fmt.Sprintf("%.300s", target))
	}
	instead := "who has no " + what
	if len(granted) > 0 {
		instead = fmt.Sprintf("whose %s are %s", what, strings.Join(granted, ", "))
	}
	w.Header().Set(faultHeader, instead)
	w.WriteHeader(http.StatusForbidden)
}

func fail(w http.ResponseWriter, err error) {
	w.Header().Set(faultHeader, err.Error())
	w.WriteHeader(http.StatusBadGateway)
}

// switchProtocols takes a line from the HTTP server.
func switchProtocols(w http.ResponseWriter) (net.Conn, error) {
	line, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	if _, err := io.WriteString(line, "HTTP/1.1 101 Switching Protocols\r\n\r\n"); err != nil {
		return nil, errors.Join(err, line.Close())
	}
	return line, nil
}

// pull stores a plugin where the process can read but not write, and leaves its bytes to the process.
func (b *broker) pull(w http.ResponseWriter, r *http.Request) {
	a, reference := b.access.Load(), r.Header.Get(targetHeader)
	grant, ok := a.Registry(reference)
	if !ok {
		var granted []string
		for _, g := range a.Registries {
			granted = append(granted, g.Prefix)
		}
		b.refuse(w, reference, "registries", granted)
		return
	}
	select {
	case b.pulling <- struct{}{}:
		defer func() { <-b.pulling }()
	case <-r.Context().Done():
		return
	}
	if plugin, err := b.spec.RegistryClient(grant).Pull(r.Context(), reference); err != nil {
		fail(w, err)
	} else {
		_ = json.NewEncoder(w).Encode(plugin) // The process may have given up.
	}
}

// RegistryClient reaches what one of the tenant's grants allows, and nothing else.
func (s Spec) RegistryClient(grant grants.Registry) *registry.Client {
	const largest = 256 << 20
	return registry.NewRestricted(s.setup().Pulled, min(cmp.Or(s.Disk, largest), largest), registry.Access{
		Keys: grant.Keys, Username: grant.Username, Password: grant.Password, CA: grant.CA, PlainHTTP: grant.PlainHTTP, Hosts: grant.Hosts,
	})
}
