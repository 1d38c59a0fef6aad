//go:build unix

package pluginrpc

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// MaxMessage bounds a message either way. gRPC's default of 4 MiB would not hold a long class list.
const MaxMessage = 256 << 20

const service = "cedar.plugin.v1.Plugin"

// Handshake is go-plugin's check that both sides speak this protocol.
var Handshake = plugin.HandshakeConfig{ProtocolVersion: Version, MagicCookieKey: CookieKey, MagicCookieValue: CookieValue}

// Session is either end of the one stream between the engine and a process.
type Session struct {
	stream interface {
		SendMsg(any) error
		RecvMsg(any) error
	}
}

// Open starts the engine's end of the stream, which lasts as long as ctx.
func Open(ctx context.Context, conn *grpc.ClientConn) (Session, error) {
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true, ClientStreams: true},
		"/"+service+"/Session", grpc.MaxCallRecvMsgSize(MaxMessage), grpc.MaxCallSendMsgSize(MaxMessage))
	return Session{stream}, err
}

// Send writes a Request or a Response.
func (s Session) Send(message any) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return s.stream.SendMsg(wrapperspb.Bytes(data))
}

// Receive returns the JSON of the next message.
func (s Session) Receive() ([]byte, error) {
	var message wrapperspb.BytesValue
	err := s.stream.RecvMsg(&message)
	return message.Value, err
}

// Plugins is the protocol as go-plugin's PluginSet. The engine, which serves nothing, passes nil.
func Plugins(serve func(Session) error) plugin.PluginSet {
	return plugin.PluginSet{"plugin": &grpcPlugin{serve: serve}}
}

type grpcPlugin struct {
	plugin.NetRPCUnsupportedPlugin
	serve func(Session) error
}

func (p *grpcPlugin) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	server.RegisterService(&grpc.ServiceDesc{ServiceName: service, Streams: []grpc.StreamDesc{{
		StreamName: "Session", ServerStreams: true, ClientStreams: true,
		Handler: func(_ any, stream grpc.ServerStream) error { return p.serve(Session{stream}) },
	}}}, nil)
	return nil
}

func (p *grpcPlugin) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return conn, nil
}
