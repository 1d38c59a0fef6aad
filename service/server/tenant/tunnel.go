package tenant

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/cedar-engine/cedar-engine/service/internal/grants"
	"github.com/cedar-engine/cedar-engine/service/link"
)

// A tunnel joins a tenant's process to the same tenant's process on a remote worker. On its stream the worker
// sends an empty message, gets a tunnelRequest and sends another. Then come the bytes of the processes' connection.
const (
	tunnelService, tunnelMethod = "cedar.Sandbox", "Tunnel"
	tunnelVersion               = 1
	maxTunnelMessage            = 1 << 20
)

// tunnelRequest tells a worker whose process to start, and with what limits.
type tunnelRequest struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	// Identity tells apart the tenants of one name, on different servers or at different times.
	Identity [sha256.Size]byte `json:"identity"`
	Grants   grants.Grants     `json:"grants"`
	Weight   int               `json:"weight"`
	Memory   int64             `json:"memory"`
	Cache    int64             `json:"cache"`
	Disk     int64             `json:"disk"`
}

// dialWorker is the child's way to a remote worker.
func (p *parent) dialWorker(ctx context.Context, address string) (net.Conn, error) {
	return p.takeOver(ctx, routeWorker, address)
}

// tunnel lasts only as long as the grants that it told the worker of.
func (b *broker) tunnel(w http.ResponseWriter, r *http.Request) {
	a, address := b.access.Load(), r.Header.Get(targetHeader)
	i := slices.IndexFunc(a.Workers, func(worker grants.Worker) bool { return worker.Address == address })
	if i < 0 {
		b.refuse(w, address, "such worker", nil)
		return
	}
	conn, err := link.Client{Token: a.Workers[i].Token, CA: a.Workers[i].CA}.Dial(address)
	if err != nil {
		fail(w, err)
		return
	}
	defer conn.Close()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(a.current, cancel)()
	stream, err := openTunnel(ctx, conn, b.tunnelRequest(a.Grants))
	if err != nil {
		fail(w, err)
		return
	}
	if line, err := switchProtocols(w); err == nil {
		defer line.Close()
		splice(ctx, stream, line)
	}
}

func (b *broker) tunnelRequest(g grants.Grants) tunnelRequest {
	machine, _ := os.Hostname() // Without one, the folder tells servers apart.
	s := b.spec
	g.Workers = nil
	return tunnelRequest{tunnelVersion, s.Name, sha256.Sum256(fmt.Appendf(nil, "%q %q%s", machine, s.Dir, s.Generation)), g, s.Weight, s.Memory, s.Cache, s.Disk}
}

// openTunnel sends the request, which holds credentials, only to a worker that has said that it has a sandbox.
func openTunnel(ctx context.Context, conn *link.Conn, v tunnelRequest) (link.Stream, error) {
	stream, err := conn.Open(ctx, "/"+tunnelService+"/"+tunnelMethod)
	if err == nil {
		_, err = stream.Receive()
	}
	if err == nil {
		_ = stream.SendJSON(v) // Receive says why it failed.
		_, err = stream.Receive()
	}
	switch {
	case err == nil:
		return stream, nil
	case status.Code(err) == codes.Unimplemented:
		return stream, errors.New("it has no sandbox; the server's operator must start it with `cedar-engine worker --sandbox`")
	}
	return stream, errors.New(status.Convert(err).Message())
}

// splice returns when either side has ended. The caller then ends both.
func splice(ctx context.Context, stream link.Stream, conn net.Conn) {
	ctx, done := context.WithCancel(ctx)
	defer done()
	go func() {
		defer done()
		deliver := func(message io.Reader, _ int) error {
			_, err := io.Copy(conn, message)
			return err
		}
		for stream.ReceiveWith(deliver) == nil {
			continue
		}
	}()
	go func() {
		defer done()
		for {
			buffer := link.NewBuffer(256 << 10)
			n, err := conn.Read(*buffer)
			if *buffer = (*buffer)[:n]; err != nil || stream.SendBuffer(buffer) != nil {
				return
			}
		}
	}()
	<-ctx.Done()
}
