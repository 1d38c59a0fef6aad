package session

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/cedar-engine/cedar-engine/service/internal/protocol"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// client speaks the protocol over a pipe, with no shared memory.
type client struct {
	*testing.T
	net.Conn
	id    uint32
	ended chan error
}

func connect(t *testing.T) *client {
	t.Setenv("CEDAR_CACHE_DIR", t.TempDir())
	ours, theirs := net.Pipe()
	c := &client{T: t, Conn: ours, ended: make(chan error, 1)}
	go func() {
		c.ended <- Serve(context.Background(), theirs, Host{})
		close(c.ended)
	}()
	t.Cleanup(func() {
		ours.Close()
		if err := <-c.ended; err != nil {
			t.Error(err)
		}
	})
	return c
}

func (c *client) send(m protocol.Message) {
	if _, err := c.Write(m.AppendTo(nil)); err != nil {
		c.Fatal(err)
	}
}

func (c *client) request(k protocol.Kind, body []byte) protocol.Message {
	c.Helper()
	c.id++
	c.send(protocol.Message{Kind: k, ID: c.id, Body: body})
	for {
		reply, err := protocol.Read(c)
		if err != nil {
			c.Fatal(err)
		}
		if reply.ID == c.id {
			return reply
		}
	}
}

func (c *client) call(version int, method string, arguments any) protocol.Message {
	body, _ := json.Marshal(map[string]any{"version": version, "method": method, "arguments": arguments})
	return c.request(protocol.Call, body)
}

func (c *client) expect(reply protocol.Message, k protocol.Kind, text string) {
	c.Helper()
	if reply.Kind != k || !bytes.Contains(reply.Body, []byte(text)) {
		c.Fatalf("got kind %d with %.200q, want kind %d with %q", reply.Kind, reply.Body, k, text)
	}
}

func TestWithoutSharedMemoryABatchIsOneFrame(t *testing.T) {
	dir, content := t.TempDir(), bytes.Repeat([]byte("cedar"), 1<<16)
	if err := os.WriteFile(filepath.Join(dir, "big"), content, 0o600); err != nil {
		t.Fatal(err)
	}
	c := connect(t)
	c.expect(c.call(protocol.Version, "open", map[string]any{
		"text": "source: {files: {path: .}}", "path": filepath.Join(dir, "p.yaml"), "options": map[string]int{"world_size": 1},
	}), protocol.Result, `"length":1`)
	for epoch := range int64(2) {
		body := c.request(protocol.Next, nil).Body
		view, _ := protocol.ViewBatch(body)
		batch, size, err := view.Fields(nil)
		if err != nil || view.Epoch != epoch || size != 1 || !bytes.Equal(batch.Get("data").Data, content) {
			t.Fatalf("epoch %d: wrong batch %.24q: %v", epoch, body, err)
		}
		// A cancellation that comes after the reply undoes the step, so the end comes again.
		for _, cancelled := range []bool{true, false} {
			c.expect(c.request(protocol.Next, nil), protocol.End, "")
			if cancelled {
				c.send(protocol.Message{Kind: protocol.Cancel, ID: c.id})
			}
		}
	}
}

func TestABadRequestGetsAnErrorAndTheSessionGoesOn(t *testing.T) {
	c, none := connect(t), struct{}{}
	c.expect(c.call(protocol.Version+1, "stats", none), protocol.Error, "speaks protocol 2")
	c.expect(c.call(protocol.Version, "dance", none), protocol.Error, "unknown method")
	c.expect(c.call(protocol.Version, "stats", none), protocol.Error, "no pipeline is open")
	c.expect(c.request(protocol.Next, nil), protocol.Error, "no pipeline is open")
	c.expect(c.request(protocol.Call, []byte("{")), protocol.Error, "bad call")
	c.expect(c.call(protocol.Version, "open", map[string]int{"txet": 1}), protocol.Error, "txet")
	c.expect(c.call(protocol.Version, "open", map[string]string{"text": "steps: []"}), protocol.Error, `"kind":"pipeline"`)
	c.expect(c.call(protocol.Version, "describe", map[string]string{"text": "source: {files: .}"}), protocol.Result, "image.decode")
}

func TestAnUnknownMessageEndsTheSession(t *testing.T) {
	c := connect(t)
	c.send(protocol.Message{Kind: 99})
	if err := <-c.ended; err == nil || !strings.Contains(err.Error(), "kind 99") {
		t.Errorf("got %v", err)
	}
}
