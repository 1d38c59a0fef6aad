package tenant

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/cedar-engine/cedar-engine/internal/unixsocket"
)

// dialPlugin has the parent connect to an installed plugin, and pass the connection on.
func (p *parent) dialPlugin(ctx context.Context, path string) (net.Conn, error) {
	name, err := filepath.Rel(os.TempDir(), path)
	if err != nil {
		return nil, err
	}
	files, err := p.awaitFiles(ctx, name, func() error {
		response, err := p.ask(ctx, http.MethodGet, routePlugin, name, nil)
		if err == nil {
			response.Body.Close()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return unixsocket.Conn(files[0])
}

// plugin connects only to a socket in the tenant's temporary folder, where none but its own processes can make one.
func (b *broker) plugin(w http.ResponseWriter, r *http.Request) {
	name := r.Header.Get(targetHeader)
	socket, err := dialWithin(b.spec.setup().temp(), name)
	if err == nil {
		defer socket.Close()
		err = b.control.send(controlMessage{controlFiles, name}, socket)
	}
	if err != nil {
		fail(w, err)
	}
}
