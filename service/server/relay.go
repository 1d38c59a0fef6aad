package server

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/cedar-engine/cedar-engine/service/internal/protocol"
	"github.com/cedar-engine/cedar-engine/service/server/config"
	"github.com/cedar-engine/cedar-engine/service/wire"
)

var errTenantClosed = errors.New("the tenant's process closed the session")

// traffic relays a session. It reads the headers of messages, to bound their size and to tell a client
// that waits for an answer from one that has lost interest, and no body but an error's.
type traffic struct {
	last       atomic.Int64 // when a request or its answer last moved, in Unix nanoseconds; 0 before the start
	unanswered atomic.Int64 // the client's requests
	asked      atomic.Int64 // what the client's own steps have yet to answer
	batches    atomic.Int64
	wanted     atomic.Bool            // the client has asked for a batch
	closed     atomic.Bool            // the client has said that it is done
	listening  atomic.Bool            // to the tenant's process, and so not held up by the client
	failure    atomic.Pointer[string] // the last error that no batch has followed
}

// idleFor is how long the client has neither asked for anything nor taken what it asked for.
func (t *traffic) idleFor(now time.Time) time.Duration {
	waiting := t.listening.Load() && t.unanswered.Load() > 0 && t.asked.Load() == 0
	last := t.last.Load()
	if last == 0 || waiting {
		return 0
	}
	return now.Sub(time.Unix(0, last))
}

func (t *traffic) count(kind protocol.Kind) {
	switch kind {
	case protocol.Call:
		t.unanswered.Add(1)
	case protocol.Next:
		t.unanswered.Add(1)
		t.wanted.Store(true)
	case protocol.Batch:
		t.unanswered.Add(-1)
		t.batches.Add(1)
		t.failure.Store(nil)
	case protocol.Result, protocol.End, protocol.Error:
		t.unanswered.Add(-1)
	case protocol.Ask:
		t.asked.Add(1)
	case protocol.Answer:
		t.asked.Add(-1)
	}
}

func (t *traffic) noteError(body []byte) {
	failure := protocol.Failure{Message: "its error is too long to show here"}
	_ = json.Unmarshal(body, &failure)
	// That is the answer to a request that the client took back.
	if failure.Message != context.Canceled.Error() {
		t.failure.Store(&failure.Message)
	}
}

func (t *traffic) moved() { t.last.Store(time.Now().UnixNano()) }

// relay returns as soon as ctx or either side ends. Its goroutines end when the caller closes both sides.
func (t *traffic) relay(ctx context.Context, client, process io.ReadWriter, largest config.Size) error {
	t.moved()
	ended := make(chan error, 2)
	go func() { ended <- t.passRequests(process, client, largest) }()
	go func() { ended <- t.passAnswers(client, process) }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (t *traffic) passRequests(process io.Writer, client io.Reader, largest config.Size) error {
	var messages headers
	for buffer := make([]byte, 16<<10); ; {
		n, err := client.Read(buffer)
		if err != nil {
			t.closed.Store(err == io.EOF)
			return nil
		}
		for kind, size := range messages.in(buffer[:n]) {
			if kind == protocol.Call && size > uint64(largest) {
				return wire.Errorf(wire.Refused, "a document or checkpoint of %s is past the server's limit of %s (limits.message)",
					config.Size(min(size, 1<<62)), largest)
			}
			t.count(kind)
		}
		t.moved()
		if _, err := process.Write(buffer[:n]); err != nil {
			return errTenantClosed
		}
		if n == len(buffer) && n < 256<<10 {
			buffer = make([]byte, 2*n) // The client's own steps answer with whole batches.
		}
	}
}

func (t *traffic) passAnswers(client io.Writer, process io.Reader) error {
	messages := headers{onError: t.noteError}
	_, err := io.Copy(client, readerFunc(func(into []byte) (int, error) {
		t.listening.Store(true)
		n, err := process.Read(into)
		if t.unanswered.Load() > 0 {
			t.moved()
		}
		t.listening.Store(false)
		for kind := range messages.in(into[:n]) {
			t.count(kind)
		}
		if err != nil {
			err = errTenantClosed
		}
		return n, err
	}))
	if err != errTenantClosed {
		return nil // The client is gone.
	}
	return err
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(into []byte) (int, error) { return f(into) }
