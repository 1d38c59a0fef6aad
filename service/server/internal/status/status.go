// Package status serves a shared server's status page and Prometheus metrics. A tenant sees only
// their own part of either.
package status

import (
	"context"
	"embed"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"
)

//go:embed assets
var assets embed.FS

// contentPolicy lets the page run its own files and nothing else. With Trusted Types required and none
// allowed, a browser also refuses to parse any string as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Monitor serves the page at / and /assets/ to anyone, and /api/status and /metrics to a token's holder.
type Monitor struct {
	snapshot  func() Snapshot
	authorize func(token string) (Viewer, bool)
	history   history
	routes    *http.ServeMux
}

// New makes a Monitor. Snapshot must not wait for a tenant, and what it returns is only read. Authorize
// gets each request's bearer token, or "" if it has none.
func New(snapshot func() Snapshot, authorize func(token string) (Viewer, bool)) *Monitor {
	m := &Monitor{snapshot: snapshot, authorize: authorize, routes: http.NewServeMux()}
	m.routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, assets, "assets/page.html")
	})
	m.routes.Handle("GET /assets/{file}", http.FileServerFS(assets))
	m.routes.Handle("GET /api/status", m.private(m.serveStatus))
	m.routes.Handle("GET /metrics", m.private(m.serveMetrics))
	return m
}

// Run records each job's progress until the context ends.
func (m *Monitor) Run(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			m.history.record(m.snapshot(), now)
		}
	}
}

func (m *Monitor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("Cache-Control", "no-store")
	m.routes.ServeHTTP(w, r)
}

// BearerToken is the token in a request's Authorization header, or "" if it has none.
func BearerToken(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}

// private hands a route only what its viewer may see, so that no route can forget to filter.
func (m *Monitor) private(serve func(http.ResponseWriter, *http.Request, Viewer, Snapshot)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		viewer, ok := m.authorize(BearerToken(r))
		if !ok {
			w.Header().Set("WWW-Authenticate", `Bearer realm="cedar-engine"`)
			http.Error(w, "the token is missing, wrong or revoked; send one as `Authorization: Bearer TOKEN`", http.StatusUnauthorized)
			return
		}
		s := m.snapshot()
		s.Tenants = slices.DeleteFunc(slices.Clone(s.Tenants), func(t Tenant) bool { return !viewer.sees(t) })
		slices.SortFunc(s.Tenants, func(a, b Tenant) int { return strings.Compare(a.Name, b.Name) })
		serve(w, r, viewer, s)
	})
}

func (m *Monitor) serveStatus(w http.ResponseWriter, _ *http.Request, viewer Viewer, s Snapshot) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(m.view(viewer, s, time.Now())) // It fails only if the client has left.
}
