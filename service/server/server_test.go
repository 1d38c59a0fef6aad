package server

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/cedar-engine/cedar-engine/service/internal/protocol"
)

type seen struct {
	kinds  []protocol.Kind
	sizes  []uint64
	errors []string
}

func follow(stream []byte, pieceSize func() int) (s seen) {
	h := headers{onError: func(body []byte) { s.errors = append(s.errors, string(body)) }}
	for len(stream) > 0 {
		n := min(pieceSize(), len(stream))
		for kind, size := range h.in(stream[:n]) {
			s.kinds, s.sizes = append(s.kinds, kind), append(s.sizes, size)
		}
		stream = stream[n:]
	}
	return s
}

func TestHeadersAreFoundInAnyPieces(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			stream []byte
			want   seen
		)
		for range rapid.IntRange(0, 8).Draw(t, "messages") {
			kind := rapid.SampledFrom([]protocol.Kind{protocol.Batch, protocol.Error}).Draw(t, "kind")
			body := bytes.Repeat([]byte{byte(len(stream))}, rapid.SampledFrom([]int{0, 1, 16, 17, longestError + 1}).Draw(t, "size"))
			stream = protocol.Message{Kind: kind, Body: body}.AppendTo(stream)
			want.kinds, want.sizes = append(want.kinds, kind), append(want.sizes, uint64(len(body)))
			if kind == protocol.Error && len(body) > 0 {
				want.errors = append(want.errors, string(body[:min(len(body), longestError)]))
			}
		}
		if got := follow(stream, func() int { return rapid.IntRange(1, 9000).Draw(t, "piece") }); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v %v, want %v %v", got.kinds, got.sizes, want.kinds, want.sizes)
		}
	})
}

func FuzzHeaders(f *testing.F) {
	f.Add(protocol.Message{Kind: protocol.Error, Body: []byte("{}")}.AppendTo(nil), uint8(3))
	f.Fuzz(func(t *testing.T, stream []byte, size uint8) {
		whole, cut := follow(stream, func() int { return len(stream) }), follow(stream, func() int { return int(size) + 1 })
		if !reflect.DeepEqual(whole, cut) {
			t.Errorf("whole: %v, in pieces: %v", whole, cut)
		}
	})
}

func TestOnlyAClientThatOwesSomethingIsNeglectful(t *testing.T) {
	for name, c := range map[string]struct {
		kinds                 []protocol.Kind
		listening, neglectful bool
	}{
		"waits for a slow batch":    {[]protocol.Kind{protocol.Next, protocol.Log}, true, false},
		"asks for nothing":          {[]protocol.Kind{protocol.Next, protocol.Batch, protocol.Release}, true, true},
		"does not read":             {[]protocol.Kind{protocol.Next, protocol.Next, protocol.Batch}, false, true},
		"does not run its own step": {[]protocol.Kind{protocol.Next, protocol.Ask}, true, true},
		"has run its own step":      {[]protocol.Kind{protocol.Next, protocol.Ask, protocol.Answer}, true, false},
	} {
		var flow traffic
		flow.moved()
		flow.listening.Store(c.listening)
		for _, kind := range c.kinds {
			flow.count(kind)
		}
		if got := flow.idleFor(time.Now().Add(time.Hour)); (got > 0) != c.neglectful {
			t.Errorf("a client that %s has been neglectful for %v", name, got)
		}
	}
}

func TestBucket(t *testing.T) {
	var b bucket
	now := time.Now()
	for _, c := range []struct {
		after time.Duration
		want  int
	}{{0, 10 * burstSeconds}, {time.Second, 10}, {-time.Second, 0}, {time.Hour, 10 * burstSeconds}} {
		now = now.Add(c.after)
		got := 0
		for b.take(now, 10) {
			got++
		}
		if got != c.want {
			t.Errorf("after %v: %d calls, want %d", c.after, got, c.want)
		}
	}
}

func TestStrangersMakeWayAndTenantsHaveTheirOwnLimits(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	all := newConnections(2)
	connect := func() (client net.Conn, server *connection) {
		client, dialErr := net.Dial("tcp", listener.Addr().String())
		tcp, err := listener.Accept()
		if err = errors.Join(dialErr, err); err != nil {
			t.Fatal(err)
		}
		server = all.add(tcp.(*net.TCPConn))
		t.Cleanup(func() { client.Close(); server.Close() })
		return client, server
	}
	_, known := connect()
	known.claim("a", 1)
	oldest, _ := connect()
	_, second := connect()
	_, third := connect()
	if _, err := oldest.Read(make([]byte, 1)); err != io.EOF {
		t.Errorf("the oldest stranger read %v", err)
	}
	if _, err := known.Write([]byte{1}); err != nil {
		t.Errorf("a tenant's connection made way: %v", err)
	}
	if second.claim("a", 1) || !third.claim("b", 1) || known.Close() != nil || !second.claim("a", 1) {
		t.Errorf("the tenants hold %v", all.held)
	}
}

func TestOccupiedSeesHiddenFilesAndFollowsNoLinks(t *testing.T) {
	const size = 1 << 20
	dir, outside := t.TempDir(), t.TempDir()
	closed, content := filepath.Join(dir, "closed"), make([]byte, size)
	_, _ = rand.Read(content)
	err := errors.Join(
		os.Mkdir(closed, 0o700), os.WriteFile(filepath.Join(closed, "file"), content, 0o600), os.Chmod(closed, 0),
		os.WriteFile(filepath.Join(outside, "file"), content, 0o600), os.Symlink(outside, filepath.Join(dir, "link")))
	if got := occupied(dir); err != nil || got < size || got >= 2*size {
		t.Errorf("%d bytes, %v", got, err)
	}
}

func TestALogThatIsNotReadHoldsNothingUp(t *testing.T) {
	reader, writer := io.Pipe()
	q := newLogQueue(writer, 2, time.Millisecond)
	for range 10 {
		_, _ = q.Write([]byte("line\n"))
	}
	lines, kept := bufio.NewScanner(reader), 0
	for lines.Scan() && lines.Text() == "line" {
		kept++
	}
	if kept < 2 || !strings.HasSuffix(lines.Text(), fmt.Sprintf(`"lines":%d}`, 10-kept)) {
		t.Errorf("%d lines, and then %s", kept, lines.Text())
	}
}

func TestTheAuditLogIsBounded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "audit.log")
	a, err := openAudit(path, 1, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer a.close()
	for _, event := range []string{"first", "second", "third"} {
		a.record(event)
	}
	for file, want := range map[string]string{path: "third", path + ".1": "second"} {
		if text, _ := os.ReadFile(file); !bytes.Contains(text, []byte(want)) || bytes.Count(text, []byte("\n")) != 1 {
			t.Errorf("%s has %s", file, text)
		}
	}
}

func TestDiskIsMeasuredOnlyForATenantThatHasRun(t *testing.T) {
	now := time.Now()
	last, later := diskUse{bytes: 10, cpu: 5, next: now.Add(time.Second)}, now.Add(time.Hour)
	for what, right := range map[string]bool{
		"at the start":        diskUse{}.due(now, 0, 10),
		"not while idle":      !last.due(later, 5, 10),
		"after running":       last.due(later, 6, 10),
		"not too soon":        !last.due(now, 6, 10),
		"under a lower quota": last.due(later, 5, 9),
	} {
		if !right {
			t.Error(what)
		}
	}
}
