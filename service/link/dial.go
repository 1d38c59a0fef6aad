package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
)

const tokenHeader, tokenPrefix = "authorization", "Bearer "

// Client says how to reach a server. It uses TLS if it has a CA or if the address is not on loopback,
// so a token never crosses a network in the clear.
type Client struct {
	Token string
	// CA holds the certificates to trust, as PEM text or the path of a file. By default they are the system's.
	CA string
	// ServerName is the name that the server's certificate must have, if not the address's host.
	ServerName string
	// Dialer replaces TCP. The address is then only its argument, and the connection is taken to be private.
	Dialer func(ctx context.Context, address string) (net.Conn, error)
}

// Conn is a connection that is made when a stream first needs it, and made again after it is lost.
type Conn struct {
	conn  *grpc.ClientConn
	token string
}

// Check says whether the token and the CA can be used.
func (c Client) Check() (err error) {
	if strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("a token has only printable ASCII characters, and no spaces")
	}
	if c.CA != "" {
		_, err = authorities(c.CA)
	}
	return err
}

// Dial checks the address and the keys. It does not wait for the server.
func (c Client) Dial(address string) (*Conn, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	security, err := c.security(address)
	if err != nil {
		return nil, err
	}
	dialer := c.Dialer
	if dialer == nil {
		dialer = func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}
	}
	retry := backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second}
	// A dialer of our own also keeps gRPC from going through the proxy that the environment names.
	conn, err := grpc.NewClient("passthrough:///cedar-engine", grpc.WithTransportCredentials(security),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return dialer(ctx, address) }),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32), grpc.MaxRetryRPCBufferSize(0)),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(4*window),
		grpc.WithReadBufferSize(socketBuffer), grpc.WithWriteBufferSize(socketBuffer), experimental.WithBufferPool(buffers),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingAfter, Timeout: pingAfter}),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: pingAfter}),
		grpc.WithDisableRetry(), grpc.WithDisableServiceConfig())
	if err != nil {
		return nil, err
	}
	return &Conn{conn, c.Token}, nil
}

func (c Client) security(address string) (credentials.TransportCredentials, error) {
	host, port, err := net.SplitHostPort(address)
	if c.Dialer == nil && (err != nil || host == "" || port == "") {
		return nil, fmt.Errorf("%q is not an address; write HOST:PORT, as in 127.0.0.1:7400", address)
	}
	if c.CA == "" && (c.Dialer != nil || IsLoopback(address)) {
		return insecure.NewCredentials(), nil
	}
	config := &tls.Config{ServerName: c.ServerName, MinVersion: tls.VersionTLS13}
	if config.ServerName == "" {
		config.ServerName = host
	}
	if c.CA != "" {
		if config.RootCAs, err = authorities(c.CA); err != nil {
			return nil, err
		}
	}
	return credentials.NewTLS(config), nil
}

// IsLoopback reports whether HOST:PORT plainly names this machine. It asks no name server.
func IsLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, _ := netip.ParseAddr(host)
	return host == "localhost" || ip.IsLoopback()
}

// Open starts a stream of "/SERVICE/METHOD", with headers given as names and values in turn. It fails at once if
// the server cannot be reached. The stream lasts until Receive fails or ctx ends.
func (c *Conn) Open(ctx context.Context, method string, headers ...string) (Stream, error) {
	pairs := metadata.Pairs(headers...)
	if c.token != "" {
		pairs.Set(tokenHeader, tokenPrefix+c.token)
	}
	stream, err := c.conn.NewStream(metadata.NewOutgoingContext(ctx, pairs), &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}, method)
	return Stream{stream}, err
}

// Close ends the connection and its streams.
func (c *Conn) Close() error { return c.conn.Close() }
