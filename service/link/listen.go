// Package link is what every gRPC endpoint shares: listening and dialling, the rules for TLS and tokens,
// and streams of plain bytes.
package link

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
)

const (
	// window is how far a sender may run ahead of its reader on one stream. It is fixed, since gRPC's
	// estimate of it costs a ping for each burst of data.
	window = 8 << 20
	// A silent peer is pinged after pingAfter, which is the least that gRPC allows, and dropped after as long again.
	pingAfter = 10 * time.Second
	// socketBuffer is the most that one system call moves. gRPC's 32 KiB would take five calls for one small image.
	socketBuffer = 256 << 10
	maxStreams   = 1024
)

// Listen opens a TCP address, where port 0 picks a free one. Off loopback it refuses to do so for a server
// that lacks TLS or asks for no token.
func Listen(address string, hasTLS, hasToken bool) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q, which must be HOST:PORT: %w", address, err)
	}
	var lacks []string
	if !hasTLS {
		lacks = append(lacks, "a TLS certificate with its key")
	}
	if !hasToken {
		lacks = append(lacks, "a token")
	}
	if !resolved.IP.IsLoopback() && lacks != nil {
		return nil, fmt.Errorf("other machines could reach %s, so it needs %s; or listen on 127.0.0.1", address, strings.Join(lacks, " and "))
	}
	return net.Listen("tcp", resolved.String())
}

// NewServer makes a server that takes messages of up to maxMessage bytes. Without keys it speaks in the clear.
// Its handlers check tokens themselves.
func NewServer(keys *tls.Config, maxMessage int, more ...grpc.ServerOption) *grpc.Server {
	options := []grpc.ServerOption{
		grpc.ForceServerCodecV2(codec{}), grpc.MaxRecvMsgSize(maxMessage), grpc.MaxConcurrentStreams(maxStreams),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(4 * window),
		grpc.ReadBufferSize(socketBuffer), grpc.WriteBufferSize(socketBuffer), experimental.BufferPool(buffers),
		grpc.ConnectionTimeout(2 * pingAfter), grpc.MaxHeaderListSize(16 << 10),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 3 * pingAfter, Timeout: 3 * pingAfter}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingAfter / 2, PermitWithoutStream: true}),
	}
	if keys != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(keys)))
	}
	return grpc.NewServer(append(options, more...)...)
}

// Handler serves one stream. Its error reaches the client, with its code if it is a gRPC status.
type Handler func(Stream) error

// Register adds a service, all of whose methods stream both ways. Clients open "/SERVICE/METHOD".
func Register(server *grpc.Server, service string, methods map[string]Handler) {
	description := grpc.ServiceDesc{ServiceName: service}
	for name, handle := range methods {
		description.Streams = append(description.Streams, grpc.StreamDesc{
			StreamName: name, ServerStreams: true, ClientStreams: true,
			Handler: func(_ any, stream grpc.ServerStream) error { return handle(Stream{stream}) },
		})
	}
	server.RegisterService(&description, nil)
}

// Header returns what the client of a handler's stream sent under a name, or "".
func Header(ctx context.Context, name string) string {
	if values := metadata.ValueFromIncomingContext(ctx, name); len(values) == 1 {
		return values[0]
	}
	return ""
}

// Token returns the token that the client of a handler's stream sent, or "".
func Token(ctx context.Context) string {
	if token, ok := strings.CutPrefix(Header(ctx, tokenHeader), tokenPrefix); ok {
		return token
	}
	return ""
}

// HasToken reports whether the client of a handler's stream sent this token. Its timing tells nothing of the token.
func HasToken(ctx context.Context, token string) bool {
	given, wanted := sha256.Sum256([]byte(Token(ctx))), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(given[:], wanted[:]) == 1
}
