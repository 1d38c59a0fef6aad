package server

import (
	"container/list"
	"net"
	"sync"
	"time"
)

const (
	// A connection is a stranger until it has carried a valid token.
	mostStrangers = 1024
	strangerTime  = 20 * time.Second
)

// connections keeps strangers from crowding out tenants, and tenants from crowding out each other.
type connections struct {
	room int // for strangers

	mu        sync.Mutex
	strangers list.List // of *connection, oldest first
	held      map[string]int
}

// connection is its own remote address, which is how a gRPC handler finds it.
type connection struct {
	*net.TCPConn
	all    *connections
	expiry *time.Timer

	// Under all.mu:
	place  *list.Element // among the strangers
	holder *string
}

type remoteAddr struct {
	net.Addr
	conn *connection
}

func newConnections(room int) *connections { return &connections{room: room, held: map[string]int{}} }

// add makes room by closing the oldest stranger: a real client shows its token at once.
func (cs *connections) add(tcp *net.TCPConn) *connection {
	c := &connection{TCPConn: tcp, all: cs}
	var oldest *connection
	cs.mu.Lock()
	c.place, c.expiry = cs.strangers.PushBack(c), time.AfterFunc(strangerTime, func() { c.Close() })
	if cs.strangers.Len() > cs.room {
		oldest = cs.strangers.Front().Value.(*connection)
	}
	cs.mu.Unlock()
	if oldest != nil {
		oldest.Close()
	}
	return c
}

// claim counts the connection as the first holder's to use it, unless that has its limit already.
func (c *connection) claim(holder string, limit int) bool {
	cs := c.all
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c.place == nil {
		return true
	}
	if cs.held[holder] >= limit {
		return false
	}
	c.forget()
	c.holder = &holder
	cs.held[holder]++
	return true
}

func (c *connection) forget() {
	if c.place != nil {
		c.all.strangers.Remove(c.place)
		c.expiry.Stop()
	}
	if c.holder != nil {
		c.all.held[*c.holder]--
	}
	c.place, c.holder = nil, nil
}

func (c *connection) RemoteAddr() net.Addr { return remoteAddr{c.TCPConn.RemoteAddr(), c} }

func (c *connection) Close() error {
	c.all.mu.Lock()
	c.forget()
	c.all.mu.Unlock()
	return c.TCPConn.Close()
}
