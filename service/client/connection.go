package client

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/service/internal/protocol"
	"github.com/cedar-engine/cedar-engine/service/wire"
)

const maxReply = 4 << 30

// connection is one job on the server. It reads all the time, so that logs and asks never wait for the trainer.
type connection struct {
	job    *wire.Job
	end    context.CancelFunc
	log    *slog.Logger
	answer func(ctx context.Context, ask []byte) []byte
	// frameReceiver, if not nil, is where frames are received.
	frameReceiver *frameReceiver

	lost chan struct{}
	why  error // set before lost closes

	writing sync.Mutex
	closed  bool // for writing
	lastID  uint32
	// owed holds the requests in order. Its size is a safeguard: callers keep to protocol.MaxRequests.
	owed chan *reply
}

// reply is the future answer to a request.
type reply struct {
	id   uint32
	done chan struct{}
	protocol.Message
}

func (r *reply) arrived() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (c *connection) read(ctx context.Context) {
	defer close(c.lost)
	defer c.end()
	if c.frameReceiver != nil {
		defer c.frameReceiver.Memory.Close()
	}
	in := bufio.NewReader(c.job)
	for c.why == nil {
		var m protocol.Message
		if m, c.why = c.receive(in); c.why == nil {
			c.why = c.dispatch(ctx, m)
		}
	}
}

func (c *connection) receive(in io.Reader) (protocol.Message, error) {
	m, size, err := protocol.ReadHeader(in)
	if err != nil {
		return m, err
	}
	if size > maxReply {
		return m, wire.Errorf(wire.Failed, "it sent a message of %d bytes, past the limit of %d; make the batches smaller", size, maxReply)
	}
	if m.Kind == protocol.Batch && c.frameReceiver != nil && size >= smallestInPlace {
		m.Body, err = c.frameReceiver.receive(in, int(size))
		return m, err
	}
	m.Body = make([]byte, size)
	_, err = io.ReadFull(in, m.Body)
	return m, err
}

func (c *connection) dispatch(ctx context.Context, m protocol.Message) error {
	switch m.Kind {
	case protocol.Log:
		var line protocol.LogLine
		if json.Unmarshal(m.Body, &line) == nil {
			c.log.Log(ctx, line.SlogLevel(), line.Message)
		}
		return nil
	case protocol.Ask:
		go func() { c.send(protocol.Message{Kind: protocol.Answer, ID: m.ID, Body: c.answer(ctx, m.Body)}) }()
		return nil
	}
	select {
	case r := <-c.owed:
		if r.Message = m; r.id == m.ID {
			close(r.done)
			return nil
		}
	default:
	}
	if err := failureOf(m); err != nil {
		return wire.Errorf(wire.Refused, "%v", err)
	}
	return wire.Errorf(wire.Failed, "it sent a message of kind %d that nothing had asked for", m.Kind)
}

// send reports no error, since only reading learns why a job has ended.
func (c *connection) send(m protocol.Message) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if !c.closed {
		_, _ = m.WriteTo(c.job)
	}
}

// closeWrite tells the server that the client is done and has not died, and gives it a moment to end the job.
func (c *connection) closeWrite() {
	const patience = time.Second
	defer time.AfterFunc(patience, c.end).Stop()
	c.writing.Lock()
	c.closed = true
	_ = c.job.CloseWrite() // Only reading learns of a failure.
	c.writing.Unlock()
	<-c.lost
}

func (c *connection) release(offset int64) {
	if c.frameReceiver != nil {
		_ = c.frameReceiver.Memory.Return(offset) // It fails once the job has ended.
		return
	}
	c.send(protocol.Message{Kind: protocol.Release, Body: binary.LittleEndian.AppendUint64(nil, uint64(offset))})
}

// request is for one goroutine at a time.
func (c *connection) request(kind protocol.Kind, body []byte) *reply {
	c.lastID = max(c.lastID+1, 1)
	r := &reply{id: c.lastID, done: make(chan struct{})}
	select {
	case c.owed <- r:
		c.send(protocol.Message{Kind: kind, ID: r.id, Body: body})
	case <-c.lost:
	}
	return r
}

func (c *connection) call(method string, arguments any) *reply {
	raw, _ := json.Marshal(arguments) // All are plain data.
	body, _ := json.Marshal(protocol.Invocation{Version: protocol.Version, Method: method, Arguments: raw})
	return c.request(protocol.Call, body)
}

// await prefers a reply that has arrived to the news that the job is lost.
func (c *connection) await(ctx context.Context, r *reply) error {
	select {
	case <-r.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-c.lost:
		if r.arrived() {
			return nil
		}
		return c.why
	}
}

// result waits for a call, and decodes what it returned.
func (c *connection) result(ctx context.Context, r *reply, into any) error {
	if err := c.await(ctx, r); err != nil {
		return err
	}
	if err := failureOf(r.Message); err != nil {
		return err
	}
	if err := json.Unmarshal(r.Body, into); err != nil {
		return fmt.Errorf("the server's reply is malformed: %w", err)
	}
	return nil
}

// interruptible is result for the last request, which the server drops too if ctx ends.
func (c *connection) interruptible(ctx context.Context, r *reply, into any) error {
	err := c.result(ctx, r, into)
	if !r.arrived() {
		c.send(protocol.Message{Kind: protocol.Cancel, ID: r.id})
	}
	return err
}

// failure is an error of the pipeline on the server. It leaves the job usable.
type failure struct{ protocol.Failure }

func failureOf(m protocol.Message) error {
	if m.Kind != protocol.Error {
		return nil
	}
	f := new(failure)
	if err := json.Unmarshal(m.Body, &f.Failure); err != nil {
		return fmt.Errorf("the server's error is malformed: %w", err)
	}
	// The server's advice lacks the flags that lead to it.
	if i := strings.LastIndex(f.Message, "\n  replay: "); i >= 0 && f.Kind == "sample" {
		f.Message = f.Message[:i]
	}
	return f
}

func (f *failure) Error() string { return f.Message }

// Unwrap gives the type that the error would have in an embedded run.
func (f *failure) Unwrap() error {
	switch f.Kind {
	case "pipeline":
		return usage("%s", f.Message)
	case "sample":
		return &engine.SampleError{Step: f.Step, Key: f.Key, Epoch: f.Epoch, Err: errors.New(f.Message)}
	}
	return nil
}
