package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/cedar-engine/cedar-engine/service/link"
	"github.com/cedar-engine/cedar-engine/service/server/config"
	"github.com/cedar-engine/cedar-engine/service/server/tenant"
)

const (
	bySignal, byChange = "signal", "change"
	// settleTime keeps the server from reading a file that an editor is half way through writing.
	settleTime = 50 * time.Millisecond
	// reloadPatience is how long a call waits for a reload before it goes by the old configuration.
	reloadPatience = 5 * time.Second
)

// settings are a configuration that is ready for use. They never change.
type settings struct {
	*config.Config
	tokens      []config.Held
	certificate *tls.Certificate
}

func (s *Server) config() *config.Config        { return s.settings.Load().Config }
func (s *Server) certificate() *tls.Certificate { return s.settings.Load().certificate }

func (s *Server) prepare(c *config.Config) (*settings, error) {
	next := &settings{Config: c, tokens: c.Tokens()}
	if c.TLS != nil {
		keys, err := link.ServerKeys(string(c.TLS.Cert), string(c.TLS.Key))
		if err != nil {
			return nil, err
		}
		next.certificate = &keys.Certificates[0]
	}
	for _, name := range slices.Sorted(maps.Keys(c.Tenants)) {
		err := tenant.Check(c.Tenants[name].Grants)
		if err != nil && !s.options.Lenient {
			return nil, fmt.Errorf("this kernel cannot confine the tenant %s: %w\n"+
				"`cedar-engine doctor` says more; --allow-unconfined serves tenants that trust each other", name, err)
		} else if err != nil {
			s.log.Warn("not confined", "tenant", name, "error", err)
		}
	}
	return next, nil
}

func (s *Server) apply(next *settings) {
	accounts := s.reconcileAccounts(next.Config)
	s.mu.Lock()
	s.accounts = accounts
	s.settings.Store(next)
	s.mu.Unlock()
	s.endRevokedCalls()
	for _, a := range s.allAccounts() {
		// No tenant's process holds up a reload. A new job does not count on this having run.
		go a.exclusively(context.Background(), a.configure)
	}
}

// stampOf changes when the configuration, or the certificate that it names, does.
func stampOf(c *config.Config) (stamp string) {
	files := []string{c.File}
	if c.TLS != nil {
		files = append(files, string(c.TLS.Cert), string(c.TLS.Key))
	}
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			stamp += fmt.Sprintln(info.ModTime().UnixNano(), info.Size(), info.Mode(), inode(info))
		}
	}
	return stamp
}

func inode(info os.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

// reloadIfChanged runs before every call, so that a token is good, or is not, as soon as the command
// that changed the file has returned.
func (s *Server) reloadIfChanged() {
	if c := s.config(); c.File != "" && stampOf(c) != s.read.Load() {
		s.reload(byChange)
	}
}

func (s *Server) reload(cause string) {
	select {
	case s.reloading <- struct{}{}:
		defer func() { <-s.reloading }()
	case <-time.After(reloadPatience):
		return
	}
	old := s.config()
	stamp := stampOf(old)
	if old.File == "" || cause == byChange && stamp == s.read.Load() {
		return
	}
	for before := "?"; before != stamp; before, stamp = stamp, stampOf(old) {
		time.Sleep(settleTime)
	}
	defer s.read.Store(stamp)
	var next *settings
	c, err := config.Load(old.File)
	if err == nil {
		next, err = s.nextSettings(old, c)
	}
	if err != nil {
		if c != nil {
			s.apply(s.settings.Load().keepingTokensOf(c))
		}
		s.audit.alert("reload refused", "cause", cause, "error", err, "revocations_applied", c != nil)
		return
	}
	s.apply(next)
	s.audit.record("reloaded", "cause", cause, "tenants", len(next.Tenants), "tokens", len(next.tokens))
}

// keepingTokensOf takes from a file that was refused only what it takes away of the tokens. Otherwise any tenant
// could keep all tokens from being revoked, by removing a folder that it was granted.
func (s settings) keepingTokensOf(c *config.Config) *settings {
	listed, before := map[config.Hash]config.Held{}, s.tokens
	for _, held := range c.Tokens() {
		listed[held.Hash] = held
	}
	s.tokens = nil
	for _, held := range before {
		if now, ok := listed[held.Hash]; ok && now.Tenant == held.Tenant {
			if held.Expires.IsZero() || now.Expired(held.Expires) {
				held.Expires = now.Expires
			}
			s.tokens = append(s.tokens, held)
		}
	}
	return &s
}

func (s *Server) nextSettings(old, c *config.Config) (*settings, error) {
	if c.State != old.State || (c.TLS == nil) != (old.TLS == nil) {
		return nil, fmt.Errorf("%s: moving the state folder, or turning TLS on or off, takes a restart", c.File)
	}
	if c.Listen != old.Listen || c.Cgroup != old.Cgroup {
		s.log.Warn("changes to listen and cgroup wait for a restart")
	}
	return s.prepare(c)
}
