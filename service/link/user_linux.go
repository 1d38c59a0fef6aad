package link

import (
	"cmp"
	"context"
	"net"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// ownsSocket looks for the client's end of a connection in the kernel's tables.
func ownsSocket(_ context.Context, user int, client, server *net.TCPAddr) (bool, error) {
	// The tables are no snapshot, so a line can be missed while other sockets close.
	const readings = 3
	proc, err := procfs.NewFS("/proc")
	if err != nil {
		return false, err
	}
	isClient := func(local net.IP, localPort uint64, remote net.IP, remotePort uint64) bool {
		return local.Equal(client.IP) && int(localPort) == client.Port && remote.Equal(server.IP) && int(remotePort) == server.Port
	}
	for range readings {
		//nolint:staticcheck // Netlink is advised for speed, and this runs once for a connection.
		for _, read := range []func() (procfs.NetTCP, error){proc.NetTCP, proc.NetTCP6} {
			sockets, readErr := read() // A kernel may lack IPv6.
			err = cmp.Or(err, readErr)
			for _, s := range sockets {
				// A socket that its process has closed is listed as root's.
				if s.St == unix.BPF_TCP_ESTABLISHED && s.Inode != 0 && isClient(s.LocalAddr, s.LocalPort, s.RemAddr, s.RemPort) {
					return int(s.UID) == user, nil
				}
			}
		}
	}
	return false, err
}
