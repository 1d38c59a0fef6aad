package server

import (
	"context"
	"crypto/subtle"
	"net"
	"time"

	"google.golang.org/grpc/peer"

	"github.com/cedar-engine/cedar-engine/service/server/config"
	"github.com/cedar-engine/cedar-engine/service/wire"
)

var (
	errNoToken  = wire.Errorf(wire.Unauthenticated, "the server needs a token: set CEDAR_TOKEN")
	errBadToken = wire.Errorf(wire.Unauthenticated, "the server does not accept this token: it is wrong or revoked")
	errExpired  = wire.Errorf(wire.Unauthenticated, "the token has expired: ask the server's operator for a new one")
	errRevoked  = wire.Errorf(wire.Unauthenticated, "the token has been revoked or has expired")
)

// call is one request or stream, from a caller who has been let in.
type call struct {
	*account
	token   config.Token // its Expires is under the server's lock
	address string
	end     context.CancelCauseFunc
}

// find takes as long whichever token matches, and however much of one. It returns one that has expired too, as not found.
func (s *settings) find(hash config.Hash, now time.Time) (held config.Held, found bool) {
	match := -1
	for i := range s.tokens {
		match = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(s.tokens[i].Hash[:], hash[:]), i, match)
	}
	if match < 0 {
		return held, false
	}
	return s.tokens[match], !s.tokens[match].Expired(now)
}

// enter is the one way in, for both gRPC and HTTP. The context that serve gets ends with the token.
func (s *Server) enter(ctx context.Context, token, route string, from net.Addr, serve func(context.Context, *call) error) error {
	s.reloadIfChanged()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	c := &call{token: config.Token{Hash: config.HashOf(token)}, address: from.String(), end: end}
	if err := s.begin(c, from.(remoteAddr).conn); err != nil {
		if token == "" {
			err = errNoToken
		}
		s.audit.refusal("call refused", append(c.who(), "route", clip(route), "error", err)...)
		return err
	}
	defer s.finish(c)
	return serve(ctx, c)
}

// begin checks the token under the lock that endCalls takes, so no call slips past a revocation.
// Wrong tokens are charged to nobody: a limit by address would let one user of a machine lock out the rest.
func (s *Server) begin(c *call, conn *connection) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	settings, now := s.settings.Load(), time.Now()
	held, found := settings.find(c.token.Hash, now)
	if held.Expired(now) {
		return errExpired
	} else if !found {
		return errBadToken
	}
	c.account, c.token.Expires = s.accounts[held.Tenant], held.Expires
	limits, mostCalls := settings.Limits, spareCalls
	if t := settings.Tenants[c.name]; t != nil {
		mostCalls += 2 * int(t.Quota.Pipelines)
	}
	switch {
	case !c.rate.take(now, int(limits.Requests)):
		return wire.Errorf(wire.Unavailable, "over the limit requests_per_second, which is %d", limits.Requests)
	case !conn.claim(c.name, int(limits.Connections)):
		return wire.Errorf(wire.Unavailable, "over the limit connections, which is %d", limits.Connections)
	case c.openCalls >= mostCalls:
		return wire.Errorf(wire.Unavailable, "over the limit of %d calls at once", mostCalls)
	}
	c.openCalls++
	s.calls[c] = struct{}{}
	return nil
}

// spareCalls is how many calls may be open beside a job and an upload for each pipeline. Each call can
// hold a window of the server's memory.
const spareCalls = 32

func (s *Server) finish(c *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.openCalls--
	delete(s.calls, c)
}

// endCalls ends each call for which why gives a cause.
func (s *Server) endCalls(why func(*call) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.calls {
		if cause := why(c); cause != nil {
			c.end(cause)
		}
	}
}

func (s *Server) endRevokedCalls() {
	s.endCalls(func(c *call) error {
		held, found := s.settings.Load().find(c.token.Hash, time.Now())
		if !found || held.Tenant != c.name {
			return errRevoked
		}
		c.token.Expires = held.Expires
		return nil
	})
}

func (s *Server) endExpiredCalls(now time.Time) {
	s.endCalls(func(c *call) error {
		if c.token.Expired(now) {
			return errRevoked
		}
		return nil
	})
}

// who describes the caller to the audit log. It says nothing of an unknown token, which may be a
// mistyped password.
func (c *call) who() []any {
	if c.account == nil {
		return []any{"address", c.address}
	}
	if c.isOperator() {
		return []any{"operator", true, "token", c.token.Hash.ID(), "address", c.address}
	}
	return []any{"tenant", c.name, "token", c.token.Hash.ID(), "address", c.address}
}

// gate is the server as the gRPC protocol sees it.
type gate struct{ *Server }

func (g gate) Enter(ctx context.Context, caller wire.Caller, serve func(context.Context, wire.Account) error) error {
	from, _ := peer.FromContext(ctx)
	return g.enter(ctx, caller.Token, caller.Method, from.Addr, func(ctx context.Context, c *call) error { return serve(ctx, c) })
}
