// Package wire is the gRPC protocol between a shared server and its clients, with both its ends.
//
// Every method is a stream of byte strings, and every call names the protocol's version and a bearer
// token in its metadata. A word in capitals is one message that holds JSON.
//
//	Session  client: Request   server: welcome   client: ready   then the session's bytes, both ways
//	Upload   client: nothing   server: done      then the exchange of package bundle
//	Jobs     client: nothing   server: a list of JobInfo
//	Cancel   client: a job's id   server: done
//	Plugins  client: a prefix   server: a PluginList
//
// Between welcome and ready, a client on the server's machine hands over its file for batches: see MemorySocket.
package wire

import (
	"encoding/json"
	"io"
	"slices"
	"time"

	"github.com/cedar-engine/cedar-engine/service/link"
)

const (
	// version covers this package's messages. The metadata's keys keep their form in all versions.
	version    = "1"
	versionKey = "cedar-version"
	service    = "cedar.Server"

	// maxPiece is the most bytes of a session that one message holds.
	maxPiece = 512 << 10
	// MaxMessage is the limit to give link.NewServer.
	MaxMessage = 4 << 20
	// maxGreeting bounds the JSON that a client sends.
	maxGreeting = 16 << 10
)

// Request asks for a job.
type Request struct {
	// Name is the client's word for the pipeline, for people to read. It is untrusted text.
	Name string `json:"name"`
	// Resumes is the id of the job that the client lost, or empty. The server may not have seen that
	// job's connection break yet, and should end it rather than count it against a quota.
	Resumes string `json:"resumes,omitempty"`
	// Closes promises that the client ends its side of the stream when it is done, so any other end means that it died.
	Closes bool `json:"closes,omitempty"`
}

type welcome struct {
	Job string `json:"job"`
	// MemorySocket and Ticket are empty where the server takes no shared memory.
	MemorySocket string `json:"desk,omitempty"`
	Ticket       string `json:"ticket,omitempty"`
}

type ready struct {
	Shared bool `json:"shared"` // the socket has taken the client's file
}

// JobInfo describes a job that is running.
type JobInfo struct {
	ID               string    `json:"id"`
	Tenant           string    `json:"tenant"`
	Name             string    `json:"name"`
	Started          time.Time `json:"started"`
	Samples          int64     `json:"samples"`
	SamplesPerSecond float64   `json:"samples_per_second"`
	Bottleneck       string    `json:"bottleneck"`
	SharedMemory     bool      `json:"shared_memory"`
	Cores            float64   `json:"cores"`
	MemoryBytes      int64     `json:"memory_bytes"`
	Workers          int       `json:"workers"`
}

// InstalledScheme starts the reference of a plugin that the operator installed.
const InstalledScheme = "installed://"

// PluginList has the plugins that a tenant's documents may name.
type PluginList struct {
	References []string `json:"references"`
	// Warnings name the registries that could not be listed.
	Warnings []string `json:"warnings,omitempty"`
}

func receiveJSON(s link.Stream, limit int, value any) error {
	data, err := s.Receive()
	if err != nil {
		return err
	}
	if len(data) > limit {
		return Errorf(Refused, "a message of %d bytes is past the limit of %d", len(data), limit)
	}
	if err := json.Unmarshal(data, value); err != nil {
		return Errorf(Refused, "a message is malformed: %v", err)
	}
	return nil
}

// byteStream makes a byte stream of a call's messages. One goroutine may read while another writes.
type byteStream struct {
	stream link.Stream
	unread []byte // of the last message
	spare  []byte // the buffer that holds it
}

func (p *byteStream) Read(into []byte) (n int, err error) {
	if len(p.unread) > 0 {
		n = copy(into, p.unread)
		p.unread = p.unread[n:]
	}
	for n == 0 && err == nil && len(into) > 0 {
		err = p.stream.ReceiveWith(func(message io.Reader, size int) (err error) {
			if n, err = io.ReadFull(message, into[:min(size, len(into))]); err == nil && n < size {
				p.spare = slices.Grow(p.spare[:0], size-n)
				p.unread = p.spare[:size-n]
				_, err = io.ReadFull(message, p.unread)
			}
			return err
		})
	}
	return n, err
}

func (p *byteStream) Write(data []byte) (written int, err error) {
	for written < len(data) {
		piece := data[written:min(len(data), written+maxPiece)]
		if err := p.stream.SendCopy(piece); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}

// ReadFrom lets io.Copy move whole pieces. The buffer grows only for a job that fills it.
func (p *byteStream) ReadFrom(r io.Reader) (total int64, err error) {
	buffer := make([]byte, 16<<10)
	for {
		n, readErr := r.Read(buffer)
		if _, err := p.Write(buffer[:n]); err != nil {
			return total, err
		}
		if total += int64(n); readErr == io.EOF {
			return total, nil
		} else if readErr != nil {
			return total, readErr
		}
		if n == len(buffer) && n < maxPiece {
			buffer = make([]byte, 2*n)
		}
	}
}
