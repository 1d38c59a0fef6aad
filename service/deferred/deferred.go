// Package deferred computes the images that a worker of the drop-in loader has put off. The worker
// has drawn all random parameters, so an image is a file's bytes and a list of operations.
//
// A message is a 32-bit length and that much JSON. The engine greets with an empty object. A request
// maps a buffer, whose descriptor comes with the length, checks a file, or lists jobs. The first has no reply.
package deferred

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/internal/unixsocket"
)

const largestMessage = 1 << 28

type request struct {
	// Map is the number that later requests use for the buffer. A buffer that has grown is mapped again.
	Map *int `json:"map"`
	// Input holds the jobs' files, and Output gets their results.
	Input  int   `json:"input"`
	Output int   `json:"output"`
	Jobs   []job `json:"jobs"`
	// Check asks, in place of jobs, whether a file may be put off. Pillow is sure to load one that may.
	Check *span `json:"check"`
}

type reply struct {
	// Errors has a string for each job, which is empty if it succeeded.
	Errors []string `json:"errors,omitzero"`
}

// Serve answers a worker until it hangs up. It computes on as many threads at a time.
func Serve(conn *net.UnixConn, threads int) error {
	buffers := mappings{}
	defer buffers.close()
	err := send(conn, reply{})
	for err == nil {
		err = answer(conn, buffers, threads)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE) {
		return nil
	}
	return err
}

func answer(conn *net.UnixConn, buffers mappings, threads int) error {
	r, files, err := receive(conn)
	for _, file := range files {
		defer file.Close()
	}
	switch {
	case err != nil:
		return err
	case r.Check != nil:
		failure := ""
		if _, err := r.Check.fileIn(buffers[r.Input].memory); err != nil {
			failure = err.Error()
		}
		return send(conn, reply{[]string{failure}})
	case r.Map == nil:
		output := buffers.forWriting(r.Output, resultsEnd(r.Jobs))
		return send(conn, reply{computeAll(r.Jobs, buffers[r.Input].memory, output, threads)})
	case len(files) != 1:
		return fmt.Errorf("buffer %d came with %d descriptors", *r.Map, len(files))
	}
	return buffers.add(*r.Map, int(files[0].Fd()))
}

func receive(conn *net.UnixConn) (r request, files []*os.File, err error) {
	var header [4]byte
	n, files, err := unixsocket.Receive(conn, header[:])
	if err != nil {
		return r, nil, err
	}
	if _, err := io.ReadFull(conn, header[n:]); err != nil {
		return r, files, err
	}
	size := binary.LittleEndian.Uint32(header[:])
	if size > largestMessage {
		return r, files, fmt.Errorf("a request of %d bytes is too long", size)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(conn, body); err != nil {
		return r, files, err
	}
	err = json.Unmarshal(body, &r)
	return r, files, err
}

func send(conn *net.UnixConn, r reply) error {
	body, err := json.Marshal(r)
	if err == nil {
		_, err = conn.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(body))), body...))
	}
	return err
}
