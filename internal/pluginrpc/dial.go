//go:build unix

package pluginrpc

import (
	"context"
	"net"
	"sync/atomic"

	"google.golang.org/grpc"
)

// Dialer connects to a plugin's socket, which lies under os.TempDir.
type Dialer func(ctx context.Context, path string) (net.Conn, error)

var dialer atomic.Pointer[Dialer]

// DialWith makes the process reach all its plugins through dial. It is for one whose sandbox lets it make no
// connection itself.
func DialWith(dial Dialer) { dialer.Store(&dial) }

// DialOptions apply what DialWith has set. The socket's path is known only after the handshake.
func DialOptions(socket func() string) []grpc.DialOption {
	dial := dialer.Load()
	if dial == nil {
		return nil
	}
	return []grpc.DialOption{grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return (*dial)(ctx, socket()) })}
}
