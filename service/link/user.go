package link

import (
	"context"
	"fmt"
	"net"

	"google.golang.org/grpc/peer"
)

// CheckUser fails unless the client of a handler's stream is a process of this machine that runs as the user. A
// connection that is not TCP was handed to the server, and so passes.
func CheckUser(ctx context.Context, user int) error {
	from, _ := peer.FromContext(ctx)
	client, isTCP := from.Addr.(*net.TCPAddr)
	if !isTCP {
		return nil
	}
	owned, err := ownsSocket(ctx, user, client, from.LocalAddr.(*net.TCPAddr))
	if err != nil {
		return fmt.Errorf("it cannot tell which user is calling (%w)", err)
	} else if !owned {
		return fmt.Errorf("it serves only the user %d, who started it", user)
	}
	return nil
}
