package tenant

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
)

// dialPlugin has the parent connect to an installed plugin, and pass the connection on.
func (p *parent) dialPlugin(ctx context.Context, path string) (net.Conn, error) {
	name, err := filepath.Rel(os.TempDir(), path)
	if err != nil {
		return nil, err
	}
	arrival := make(chan net.Conn)
	p.dialling.Store(name, pendingDial{arrival, ctx.Done()})
	defer p.dialling.Delete(name)
	response, err := p.ask(ctx, http.MethodGet, routePlugin, name, nil)
	if err != nil {
		return nil, err
	}
	response.Body.Close()
	select {
	case conn := <-arrival:
		return conn, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type pendingDial struct {
	arrival chan<- net.Conn
	givenUp <-chan struct{}
}

func (p *parent) deliver(name string, conn net.Conn) {
	if waiting, ok := p.dialling.Load(name); ok {
		select {
		case waiting.(pendingDial).arrival <- conn:
			return
		case <-waiting.(pendingDial).givenUp:
		}
	}
	conn.Close()
}

// plugin connects only to a socket in the tenant's temporary folder, where none but its own processes can make one.
func (b *broker) plugin(w http.ResponseWriter, r *http.Request) {
	name := r.Header.Get(targetHeader)
	socket, err := dialWithin(b.spec.setup().temp(), name)
	if err == nil {
		defer socket.Close()
		err = b.control.send(controlMessage{controlPlugin, name}, socket)
	}
	if err != nil {
		fail(w, err)
	}
}
