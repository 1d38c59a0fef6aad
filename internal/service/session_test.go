package service

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/cedar-engine/cedar-engine/core/record"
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

func (c *client) send(m message) {
	if _, err := c.Write(m.appendTo(nil)); err != nil {
		c.Fatal(err)
	}
}

func (c *client) request(k kind, body []byte) message {
	c.Helper()
	c.id++
	c.send(message{k, c.id, body})
	for {
		reply, err := readMessage(c)
		if err != nil {
			c.Fatal(err)
		}
		if reply.id == c.id {
			return reply
		}
	}
}

func (c *client) call(version int, method string, arguments any) message {
	body, _ := json.Marshal(map[string]any{"version": version, "method": method, "arguments": arguments})
	return c.request(kindCall, body)
}

func (c *client) expect(reply message, k kind, text string) {
	c.Helper()
	if reply.kind != k || !bytes.Contains(reply.body, []byte(text)) {
		c.Fatalf("got kind %d with %.200q, want kind %d with %q", reply.kind, reply.body, k, text)
	}
}

func TestWithoutSharedMemoryABatchIsOneFrame(t *testing.T) {
	dir, content := t.TempDir(), bytes.Repeat([]byte("cedar"), maxInline)
	if err := os.WriteFile(filepath.Join(dir, "big"), content, 0o600); err != nil {
		t.Fatal(err)
	}
	c := connect(t)
	c.expect(c.call(protocolVersion, "open", map[string]any{
		"text": "source: {files: {path: .}}", "path": filepath.Join(dir, "p.yaml"), "options": map[string]int{"world_size": 1},
	}), kindResult, `"length":1`)
	for epoch := range uint64(2) {
		body := c.request(kindNext, nil).body
		samples, err := record.Unmarshal(body[le.Uint32(body[20:]):])
		if err != nil || le.Uint64(body) != epoch || le.Uint32(body[16:]) != 0 || !bytes.Equal(samples[0].Get("data").Data, content) {
			t.Fatalf("epoch %d: wrong batch %.24q: %v", epoch, body, err)
		}
		// A cancellation that comes after the reply undoes the step, so the end comes again.
		for _, cancelled := range []bool{true, false} {
			c.expect(c.request(kindNext, nil), kindEnd, "")
			if cancelled {
				c.send(message{kind: kindCancel, id: c.id})
			}
		}
	}
}

func TestABadRequestGetsAnErrorAndTheSessionGoesOn(t *testing.T) {
	c, none := connect(t), struct{}{}
	c.expect(c.call(protocolVersion+1, "stats", none), kindError, "speaks protocol 2")
	c.expect(c.call(protocolVersion, "dance", none), kindError, "unknown method")
	c.expect(c.call(protocolVersion, "stats", none), kindError, "no pipeline is open")
	c.expect(c.request(kindNext, nil), kindError, "no pipeline is open")
	c.expect(c.request(kindCall, []byte("{")), kindError, "bad call")
	c.expect(c.call(protocolVersion, "open", map[string]int{"txet": 1}), kindError, "txet")
	c.expect(c.call(protocolVersion, "open", map[string]string{"text": "steps: []"}), kindError, `"kind":"pipeline"`)
	c.expect(c.call(protocolVersion, "describe", map[string]string{"text": "source: {files: .}"}), kindResult, "image.decode")
}

func TestAnUnknownMessageEndsTheSession(t *testing.T) {
	c := connect(t)
	c.send(message{kind: 99})
	if err := <-c.ended; err == nil || !strings.Contains(err.Error(), "kind 99") {
		t.Errorf("got %v", err)
	}
}

func TestLogsWaitForAClientUpToALimit(t *testing.T) {
	var stream bytes.Buffer
	out := newOutbox(&stream)
	for range maxQueuedLogs + 5 {
		out.log(slog.LevelInfo, "hello")
	}
	if err := out.send(message{kind: kindEnd}); err != nil {
		t.Fatal(err)
	}
	var got []string
	for m, err := readMessage(&stream); err != io.EOF; m, err = readMessage(&stream) {
		got = append(got, string(m.body))
	}
	if len(got) != maxQueuedLogs+2 || got[0] != `{"level":20,"message":"hello"}` ||
		got[maxQueuedLogs] != `{"level":30,"message":"5 more log messages were dropped"}` {
		t.Errorf("got %d messages, the last of them %q", len(got), got[len(got)-3:])
	}
}

func TestOnlyListsThatSplitBackAreJoined(t *testing.T) {
	text := record.NewString
	if got, ok := joined(record.NewList([]record.Value{text(""), text("b"), text("")})); !ok || string(got.Data) != "\x00b\x00" {
		t.Errorf("got %q, %v", got.Data, ok)
	}
	for _, items := range [][]record.Value{{}, {text("a\x00")}, {text("a"), {}}, {text("a"), record.NewBytes(nil)}} {
		if got, ok := joined(record.NewList(items)); ok {
			t.Errorf("joined %v into %q", items, got.Data)
		}
	}
}

func FuzzReadMessage(f *testing.F) {
	f.Add(message{kindCall, 1, []byte("{}")}.appendTo(nil))
	f.Add(bytes.Repeat([]byte{0xff}, headerSize))
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := readMessage(bytes.NewReader(data)); err == nil && !bytes.HasPrefix(data, m.appendTo(nil)) {
			t.Errorf("read %+v", m)
		}
	})
}
