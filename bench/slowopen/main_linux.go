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

// held is an open that waits for its answer.
type held struct {
	fd  int32
	due time.Time
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("slowopen: ")
	delay := flag.Duration("delay", 10*time.Millisecond, "time added to each open")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: slowopen [-delay D] DIR")
	}
	group, err := watch(flag.Arg(0))
	if err != nil {
		log.Fatal(err)
	}

	var delayed atomic.Int64
	go func() { log.Fatal(serve(group, *delay, &delayed)) }()
	fmt.Println("ready")
	// The kernel allows whatever is still held when this process exits.
	_, _ = io.Copy(io.Discard, os.Stdin)
	fmt.Println(delayed.Load())
}

// watch returns a fanotify group that is asked about each open of a file under root.
func watch(root string) (int, error) {
	group, err := unix.FanotifyInit(unix.FAN_CLASS_CONTENT|unix.FAN_CLOEXEC|unix.FAN_NONBLOCK, unix.O_RDONLY)
	if err != nil {
		return 0, fmt.Errorf("fanotify, which needs root: %w", err)
	}
	return group, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return unix.FanotifyMark(group, unix.FAN_MARK_ADD, unix.FAN_OPEN_PERM|unix.FAN_EVENT_ON_CHILD, unix.AT_FDCWD, path)
	})
}

// serve works in ticks, which add up to a millisecond to the delay. Waking for each open instead
// would take a noticeable share of the CPU that the measured program needs.
func serve(group int, delay time.Duration, delayed *atomic.Int64) error {
	var queue []held // in order of due time
	buf := make([]byte, 1024*unix.FAN_EVENT_METADATA_LEN)
	for range time.Tick(time.Millisecond) {
		n, err := unix.Read(group, buf)
		if err != nil && !errors.Is(err, unix.EAGAIN) {
			return err
		}
		now := time.Now()
		for at := 0; at < n; at += unix.FAN_EVENT_METADATA_LEN {
			var event unix.FanotifyEventMetadata
			if _, err := binary.Decode(buf[at:n], binary.NativeEndian, &event); err != nil {
				return err
			}
			queue = append(queue, held{event.Fd, now.Add(delay)})
		}
		for ; len(queue) > 0 && queue[0].due.Before(now); queue = queue[1:] {
			if err := allow(group, queue[0].fd); err != nil {
				return err
			}
			delayed.Add(1)
		}
	}
	return nil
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
