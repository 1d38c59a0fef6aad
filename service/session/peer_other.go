//go:build !linux

package session

import "net"

// Ranks share an engine only on Linux, so here every peer is a stranger.
func peer(*net.UnixConn) (pid int, sameUser bool) { return 0, false }

func running(int) bool { return false }

// Exiting cannot be told here.
func Exiting(int) bool { return false }
