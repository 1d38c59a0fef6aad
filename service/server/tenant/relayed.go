package tenant

import (
	"net"
	"os"
	"sync/atomic"
)

// perTransfer is how many bytes cost the parent as much as one read or write does by itself.
const perTransfer = 16 << 10

// relayedConn is the parent's end of a stream whose bytes it passes on. It adds up the work of that, as bytes.
type relayedConn struct {
	net.Conn
	work *atomic.Int64
}

func (c relayedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.work.Add(int64(n) + perTransfer)
	return n, err
}

func (c relayedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.work.Add(int64(n) + perTransfer)
	return n, err
}

// openRelayed is control.open for a job's session or a line.
func (b *broker) openRelayed(c control, o controlMessage, more ...*os.File) (net.Conn, error) {
	conn, err := c.open(o, more...)
	if err != nil {
		return nil, err
	}
	return relayedConn{conn, &b.relayed}, nil
}

// TakeRelayed returns the work that the parent has done for the process since the last call: sessions, reads from
// stores and tunnels to workers. It counts bytes, and some more for each read and write.
func (p *Process) TakeRelayed() int64 { return p.broker.relayed.Swap(0) }
