//go:build linux

package wire

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/service/link"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// echo takes one token. It marks a client's memory, and sends its bytes back.
type echo struct{ Account }

func (e echo) Enter(ctx context.Context, caller Caller, serve func(context.Context, Account) error) error {
	if caller.Token != "right" {
		return Errorf(Unauthenticated, "no")
	}
	return serve(ctx, e)
}

func (echo) Run(_ context.Context, _ Request, accept func(string) (*Session, error)) error {
	s, err := accept("j1")
	if err != nil {
		return err
	}
	if s.Memory != nil {
		must(s.Memory.WriteString("mark"))
	}
	must(io.CopyN(s, s, 3*maxPiece))
	return Errorf(Crashed, "enough")
}

func serve(t *testing.T) (socket *MemorySocket, dial func(token string) Client) {
	listener, server := must(link.Listen("127.0.0.1:0", false, false)), link.NewServer(nil, MaxMessage)
	socket = must(ListenForMemory())
	Register(server, echo{}, socket)
	go server.Serve(listener) //nolint:errcheck // It ends with the test.
	t.Cleanup(func() { server.Stop(); socket.Close() })
	return socket, func(token string) Client {
		conn := must(link.Client{Token: token}.Dial(listener.Addr().String()))
		t.Cleanup(func() { conn.Close() })
		return Client{conn}
	}
}

func memory(t *testing.T) *os.File {
	file := os.NewFile(uintptr(must(unix.MemfdCreate("test", unix.MFD_CLOEXEC))), "test")
	t.Cleanup(func() { file.Close() })
	return file
}

func TestASessionCarriesBytesMemoryAndItsEnding(t *testing.T) {
	_, dial := serve(t)
	file, sent := memory(t), make([]byte, 3*maxPiece)
	must(rand.NewChaCha8([32]byte{}).Read(sent))
	must(file.Seek(4096, io.SeekStart))
	job := must(dial("right").Start(t.Context(), Request{}, file))
	must(job.Write(sent))
	got, err := io.ReadAll(job)
	if !bytes.Equal(got, sent) || ReasonOf(err) != Crashed || job.ID != "j1" || !job.Shared {
		t.Errorf("job %+v got %d bytes, and then %v", job.ID, len(got), err)
	}
	if mark := make([]byte, 4); must(file.ReadAt(mark, 4096)) != 4 || string(mark) != "mark" {
		t.Errorf("the file's position was not kept: %q", mark)
	}
}

func TestEveryMethodChecksTheToken(t *testing.T) {
	_, dial := serve(t)
	for _, token := range []string{"", "wrong"} {
		client, ctx := dial(token), t.Context()
		_, start := client.Start(ctx, Request{}, nil)
		_, list := client.Jobs(ctx)
		for i, err := range []error{start, list, client.Cancel(ctx, "j1"), client.Upload(ctx, nil)} {
			if ReasonOf(err) != Unauthenticated {
				t.Errorf("method %d with the token %q: %v", i, token, err)
			}
		}
	}
}

func TestBadGreetingsAreRefused(t *testing.T) {
	_, dial := serve(t)
	client := dial("right")
	_, long := client.Start(t.Context(), Request{Name: strings.Repeat("n", maxGreeting)}, nil)
	_, malformed := client.start(t.Context(), "Session", 7, nil)
	_, other := must(client.Conn.Open(t.Context(), "/"+service+"/Jobs", versionKey, "0")).Receive()
	for want, err := range map[string]error{"past the limit": long, "malformed": malformed, `protocol "0"`: received(t.Context(), other)} {
		if ReasonOf(err) != Refused || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestATicketTakesOneMemfdOnce(t *testing.T) {
	socket, _ := serve(t)
	ticket := socket.issue()
	pipe, other, err := os.Pipe()
	must(0, err)
	defer pipe.Close()
	defer other.Close()
	taken := func(ticket string, file *os.File) bool {
		return handOver(t.Context(), welcome{MemorySocket: socket.name, Ticket: ticket}, file) == nil
	}
	if taken("unknown", memory(t)) || taken(ticket, pipe) || !taken(ticket, memory(t)) || taken(ticket, memory(t)) {
		t.Error("the socket must take only the first memfd that has the ticket")
	}
	if socket.redeem(ticket).Close() != nil || taken(ticket, memory(t)) {
		t.Error("the ticket must give its file, and then be void")
	}
}
