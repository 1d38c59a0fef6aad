package session

import (
	"cmp"
	"context"
	"errors"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/service/link"
	"github.com/cedar-engine/cedar-engine/service/worker"
)

// Remote names the workers that a loader may use. The token and the CA default to the environment's.
type Remote struct {
	Addresses  []string `json:"addresses"`
	Only       bool     `json:"only"`
	Token      string   `json:"token"`
	CA         string   `json:"ca"`
	ServerName string   `json:"server_name"`
}

// openLoader opens the session's loader, and its pool of workers if the client named any.
func (s *session) openLoader(ctx context.Context, doc *engine.Document, options engine.Options, r *Remote, extra ...op.Provider) (err error) {
	if r == nil {
		s.loader, err = engine.Open(ctx, doc, options, extra...)
		return err
	}
	pool, err := s.newPool(r)
	if err != nil {
		return &engine.DocumentError{Err: err}
	}
	options.Peers, options.RemoteOnly = pool, r.Only
	loader, err := engine.Open(ctx, doc, options, extra...)
	if err != nil {
		return errors.Join(err, pool.Close())
	}
	if err := pool.Start(ctx, loader); err != nil {
		return errors.Join(err, loader.Close(), pool.Close())
	}
	s.loader, s.workers = loader, pool
	return nil
}

func (s *session) newPool(r *Remote) (*worker.Pool, error) {
	if !s.host.Remote {
		return nil, errors.New("this engine chooses its own workers; leave out remote")
	}
	client := worker.ClientFromEnv()
	client.Token, client.CA, client.ServerName = cmp.Or(r.Token, client.Token), cmp.Or(r.CA, client.CA), r.ServerName
	pool, err := worker.NewPool(worker.Config{Client: client, Patient: r.Only, Log: s.log})
	if err == nil {
		err = pool.Set(r.Addresses)
	}
	return pool, err
}

func (s *session) setRemote(_ context.Context, a struct{ Addresses []string }) (any, error) {
	err := errors.New("the loader was opened without workers; pass remote=[] to add them later")
	if s.workers != nil {
		err = s.workers.Set(a.Addresses)
	}
	if err != nil {
		return nil, &engine.DocumentError{Err: err}
	}
	return nil, nil
}

// makeKeys serves a client that starts its own workers. Their addresses are not known yet, so they go by one name.
func makeKeys() (any, error) {
	const name = "cedar-engine-worker"
	certificate, key, err := link.SelfSigned(name)
	return map[string]string{"certificate": certificate, "key": key, "server_name": name}, err
}
