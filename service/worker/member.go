package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/service/link"
)

// A worker that cannot be reached is tried again soon. One that refuses will do so until someone restarts it.
const retryUnreachable, retryRefused = 250 * time.Millisecond, 5 * time.Second

// member is one address of a Pool.
type member struct {
	pool    *Pool
	address string
	conn    *link.Conn
	life    context.Context
	end     context.CancelFunc
	retired atomic.Bool
	warned  map[string]bool // by kind

	// These two are under the pool's lock.
	tried  bool
	listed core.Peer
}

func newMember(pool *Pool, address string, conn *link.Conn) *member {
	m := &member{pool: pool, address: address, conn: conn, warned: map[string]bool{}}
	m.life, m.end = context.WithCancel(pool.life)
	return m
}

func (m *member) close() {
	m.end()
	_ = m.conn.Close() // It fails only the second time.
}

func (m *member) stayConnected(o *offer) {
	for m.life.Err() == nil {
		err := m.connect(o)
		if kind, text := describe(err); m.life.Err() == nil && !m.retired.Load() && !m.warned[kind] {
			m.warned[kind] = true
			m.pool.config.Log.Warn(fmt.Sprintf("going on without worker %s: %s", m.address, text))
		}
		m.pool.publish(m, nil)
		if status.Code(err) == codes.Unavailable {
			m.pause(retryUnreachable)
		} else {
			m.pause(retryRefused)
		}
	}
}

func (m *member) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-m.life.Done():
	}
}

// connect has the worker open the document, lists it, and returns when it is lost.
func (m *member) connect(o *offer) error {
	ctx, hangUp := context.WithCancel(m.life)
	defer hangUp()
	stream, err := m.conn.Open(ctx, "/"+service+"/Open")
	if err != nil {
		return err
	}
	granted, err := m.negotiate(stream, o)
	if err != nil {
		return err
	}
	for _, failure := range granted.Failures {
		m.pool.config.Log.Warn(fmt.Sprintf("worker %s leaves a plugin's steps to this machine: %s", m.address, failure))
	}
	if len(m.warned) > 0 {
		clear(m.warned)
		m.pool.config.Log.Info(fmt.Sprintf("worker %s has joined", m.address))
	}
	m.pool.publish(m, &peer{m.address, m.conn, granted.ID})
	for err == nil {
		_, err = stream.Receive()
	}
	return err
}

func (m *member) negotiate(stream link.Stream, o *offer) (granted lease, err error) {
	if err := stream.SendJSON(o.hello); err != nil && err != io.EOF {
		return granted, err
	}
	var offered capabilities
	if err := stream.ReceiveJSON(&offered); err != nil {
		return granted, err
	}
	files := o.bundle
	if !offered.Programs {
		files = files.WithoutPrograms()
	}
	if err := files.Send(stream); err != nil {
		return granted, err
	}
	err = stream.ReceiveJSON(&granted)
	return granted, err
}

// describe gives an error's kind, which stays the same from try to try, and its whole text.
func describe(err error) (kind, text string) {
	switch cause := status.Convert(err); cause.Code() {
	case codes.Unimplemented:
		return cause.Code().String(), "what listens there is not a `cedar-engine worker`"
	case codes.Unavailable:
		advice, detail := link.Diagnose(cause.Message())
		return advice, fmt.Sprintf("%s (%s)", advice, detail)
	default:
		return cause.Code().String(), cause.Message()
	}
}

// peer is a worker for as long as one lease lasts.
type peer struct {
	address string
	conn    *link.Conn
	lease   string
}

func (p *peer) Name() string { return p.address }

func (p *peer) Call(ctx context.Context, request []byte, alloc func(n int) []byte) (reply []byte, err error) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	stream, err := p.conn.Open(ctx, "/"+service+"/Call", leaseHeader, p.lease)
	if err == nil {
		err = stream.SendCopy(request)
	}
	if err == nil || err == io.EOF {
		err = stream.ReceiveWith(func(message io.Reader, size int) error {
			reply = alloc(size)
			_, err := io.ReadFull(message, reply)
			return err
		})
	}
	if err != nil {
		_, text := describe(err)
		return nil, errors.New(text)
	}
	return reply, nil
}
