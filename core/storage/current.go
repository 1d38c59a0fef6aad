package storage

import (
	"context"
	"time"

	"golang.org/x/sys/unix"
)

// Current reports whether listing again is sure to give the same files. It looks only at the folders' times,
// so it is false in an object store.
func (l *Listing) Current(ctx context.Context) bool {
	if !l.settled {
		return false
	}
	for folder, then := range l.folders {
		if now, err := l.store.Stat(ctx, folder); err != nil || now != then {
			return false
		}
	}
	return true
}

// noteFolder is called before a folder is read.
func (l *Listing) noteFolder(ctx context.Context, folder string) {
	if _, noted := l.folders[folder]; noted || !l.settled {
		return
	}
	info, err := l.store.Stat(ctx, folder)
	l.folders[folder] = info
	l.settled = err == nil && !justChanged(info) && !isFUSE(folder)
}

// justChanged reports whether another change could still fall in the same tick of the file system's clock.
func justChanged(info Info) bool {
	tick := 20 * time.Millisecond
	if time.Duration(info.Touched)%time.Second == 0 {
		tick = 2 * time.Second
	}
	return time.Since(time.Unix(0, int64(info.Touched))) < tick
}

// isFUSE is true for a mounted bucket, whose folders have no real times.
func isFUSE(folder string) bool {
	const magic = 0x65735546
	var stat unix.Statfs_t
	return unix.Statfs(folder, &stat) != nil || stat.Type == magic
}
