package link

import (
	"net"
	"os"
	"testing"

	"google.golang.org/grpc/peer"
)

func TestAConnectionIsOnlyItsUsersAndOnlyWhileOpen(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	ctx := peer.NewContext(t.Context(), &peer.Peer{Addr: client.LocalAddr(), LocalAddr: listener.Addr()})
	if err := CheckUser(ctx, os.Geteuid()); err != nil {
		t.Error(err)
	}
	if CheckUser(ctx, os.Geteuid()+1) == nil {
		t.Error("it passes for another user's")
	}
	client.Close()
	if CheckUser(ctx, os.Geteuid()) == nil || CheckUser(ctx, 0) == nil {
		t.Error("it has an owner after it was closed")
	}
}
