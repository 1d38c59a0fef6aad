// Command slowopen makes every open of a file in DIR's subfolders take longer, as on network storage.
//
//	slowopen -delay 10ms DIR
//
// It prints "ready", works until its standard input ends, and then prints how many opens it delayed.
// The kernel holds each open until a fanotify listener answers, so the program that is measured needs
// no hook, and reads cost what they always do. fanotify's permission events need root.
package main

import (
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const groupCount = 96 // The kernel allows a user 128.

// held is an open that waits for its answer.
type held struct {
	group int
	fd    int32
	due   time.Time
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("slowopen: ")
	delay := flag.Duration("delay", 10*time.Millisecond, "time added to each open")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: slowopen [-delay D] DIR")
	}
	set, err := watch(flag.Arg(0))
	if err != nil {
		log.Fatal(err)
	}

	var delayed atomic.Int64
	go func() { log.Fatal(serve(set, *delay, &delayed)) }()
	fmt.Println("ready")
	// The kernel allows whatever is still held when this process exits.
	_, _ = io.Copy(io.Discard, os.Stdin)
	fmt.Println(delayed.Load())
}

// watch returns an epoll set of fanotify groups, one of which is asked about each open of a file under root.
// An answer wakes every thread that waits in its group, which real storage does not do. So there are many.
func watch(root string) (int, error) {
	set, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return 0, err
	}
	var groups [groupCount]int
	for i := range groups {
		const flags = unix.FAN_CLASS_CONTENT | unix.FAN_CLOEXEC | unix.FAN_NONBLOCK | unix.FAN_UNLIMITED_MARKS
		if groups[i], err = unix.FanotifyInit(flags, unix.O_RDONLY); err != nil {
			return 0, fmt.Errorf("fanotify, which needs root: %w", err)
		}
		if err := unix.EpollCtl(set, unix.EPOLL_CTL_ADD, groups[i], &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(groups[i])}); err != nil {
			return 0, err
		}
	}
	return set, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		var file unix.Stat_t // A file with several names must be in one group, or each would hold it.
		if err := unix.Stat(path, &file); err != nil {
			return err
		}
		return unix.FanotifyMark(groups[file.Ino%groupCount], unix.FAN_MARK_ADD, unix.FAN_OPEN_PERM, unix.AT_FDCWD, path)
	})
}

// serve works in ticks, which add up to a millisecond to the delay. Waking for each open instead
// would take a noticeable share of the CPU that the measured program needs.
func serve(set int, delay time.Duration, delayed *atomic.Int64) error {
	var queue []held // in order of due time
	var asking [groupCount]unix.EpollEvent
	for range time.Tick(time.Millisecond) {
		n, err := unix.EpollWait(set, asking[:], 0)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		now := time.Now()
		for _, group := range asking[:max(n, 0)] {
			if queue, err = hold(queue, int(group.Fd), now.Add(delay)); err != nil {
				return err
			}
		}
		for ; len(queue) > 0 && queue[0].due.Before(now); queue = queue[1:] {
			if err := allow(queue[0].group, queue[0].fd); err != nil {
				return err
			}
			delayed.Add(1)
		}
	}
	return nil
}

// hold appends the opens that wait in a group.
func hold(queue []held, group int, due time.Time) ([]held, error) {
	var buf [64 * unix.FAN_EVENT_METADATA_LEN]byte
	n, err := unix.Read(group, buf[:])
	if err != nil && !errors.Is(err, unix.EAGAIN) {
		return nil, err
	}
	for at := 0; at < n; at += unix.FAN_EVENT_METADATA_LEN {
		var event unix.FanotifyEventMetadata
		if _, err := binary.Decode(buf[at:n], binary.NativeEndian, &event); err != nil {
			return nil, err
		}
		queue = append(queue, held{group, event.Fd, due})
	}
	return queue, nil
}

func allow(group int, fd int32) error {
	answer, err := binary.Append(nil, binary.NativeEndian, unix.FanotifyResponse{Fd: fd, Response: unix.FAN_ALLOW})
	if err != nil {
		return err
	}
	// ENOENT only means that the opener has died.
	if _, err := unix.Write(group, answer); err != nil && !errors.Is(err, unix.ENOENT) {
		return err
	}
	return unix.Close(int(fd))
}
