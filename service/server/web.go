package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/cedar-engine/cedar-engine/service/server/config"
	"github.com/cedar-engine/cedar-engine/service/server/internal/status"
	"github.com/cedar-engine/cedar-engine/service/wire"
)

type addressKey struct{}

// newWebServer asks for a token on every route but the health checks and the page's own files, which
// say nothing of any tenant.
func (s *Server) newWebServer(monitor http.Handler) *http.Server {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", s.ready)
	routes.Handle("GET /{$}", monitor)
	routes.Handle("GET /assets/", monitor)
	routes.Handle("POST /api/jobs/{id}/cancel", s.guard(cancelJob))
	routes.Handle("/", s.guard(func(w http.ResponseWriter, r *http.Request, _ *call) { monitor.ServeHTTP(w, r) }))
	return &http.Server{
		Handler: routes, ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: idleConnection, MaxHeaderBytes: 16 << 10,
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, addressKey{}, c.RemoteAddr())
		},
	}
}

func (s *Server) ready(w http.ResponseWriter, _ *http.Request) {
	if s.draining.Load() {
		http.Error(w, "draining", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func cancelJob(w http.ResponseWriter, r *http.Request, c *call) {
	if err := c.Cancel(r.Context(), r.PathValue("id")); err != nil {
		http.Error(w, err.Error(), http.StatusNotFound) // Its only other error is that the caller has left.
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func (s *Server) guard(next func(http.ResponseWriter, *http.Request, *call)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := s.enter(r.Context(), status.BearerToken(r), r.URL.Path, r.Context().Value(addressKey{}).(net.Addr), func(_ context.Context, c *call) error {
			next(w, r, c)
			return nil
		})
		if err == nil {
			return
		}
		w.Header().Set("Connection", "close")
		if wire.ReasonOf(err) == wire.Unauthenticated {
			w.Header().Set("WWW-Authenticate", "Bearer")
			if err == errNoToken {
				err = errors.New("this needs the header `Authorization: Bearer TOKEN`")
			}
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		w.Header().Set("Retry-After", "1")
		http.Error(w, err.Error(), http.StatusTooManyRequests)
	}
}

func (s *Server) viewer(token string) (status.Viewer, bool) {
	held, found := s.settings.Load().find(config.HashOf(token), time.Now())
	return status.Viewer{Tenant: held.Tenant, Operator: found && held.Tenant == ""}, found
}
