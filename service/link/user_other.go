//go:build !linux

package link

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
)

// ownsSocket asks lsof, which comes with macOS, for the client's end of a connection among the user's files.
func ownsSocket(ctx context.Context, user int, client, server *net.TCPAddr) (bool, error) {
	lsof := exec.CommandContext(ctx, "/usr/sbin/lsof", "-nP", "-a", "-u", fmt.Sprint(user), fmt.Sprint("-iTCP:", client.Port), "-Fn")
	names, err := lsof.Output()
	if _, foundNone := errors.AsType[*exec.ExitError](err); err != nil && !foundNone {
		return false, err
	}
	return slices.Contains(strings.Fields(string(names)), fmt.Sprintf("n%s->%s", client, server)), nil
}
