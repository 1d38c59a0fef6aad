package link

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc/status"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// echo answers with the client's token and then with its messages.
func echo(t *testing.T, keys *tls.Config) string {
	listener, server := must(Listen("127.0.0.1:0", keys != nil, false)), NewServer(keys, 4<<20)
	Register(server, "test", map[string]Handler{"Echo": func(s Stream) error {
		if err := s.Send([]byte(Token(s.Context()))); err != nil {
			return err
		}
		message, err := s.Receive()
		if err != nil {
			return err
		}
		return s.Send(message)
	}})
	go server.Serve(listener) //nolint:errcheck // It ends with the test.
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func roundTrip(t *testing.T, client Client, address string, size int) error {
	conn := must(client.Dial(address))
	defer conn.Close()
	stream, err := conn.Open(t.Context(), "/test/Echo")
	if err != nil {
		return err
	}
	if token := must(stream.Receive()); string(token) != client.Token {
		t.Errorf("the server saw the token %q", token)
	}
	sent := bytes.Repeat([]byte("abcdefg"), size/7)
	_ = stream.SendCopy(sent[:len(sent)/2], sent[len(sent)/2:]) // Receive gives the cause.
	return stream.ReceiveWith(func(message io.Reader, size int) error {
		if got := must(io.ReadAll(message)); !bytes.Equal(got, sent) || size != len(sent) {
			t.Errorf("%d bytes came back changed", len(sent))
		}
		return nil
	})
}

func TestStreams(t *testing.T) {
	certificate, key, err := SelfSigned("127.0.0.1", "pool")
	other, _, otherErr := SelfSigned("127.0.0.1")
	if err != nil || otherErr != nil {
		t.Fatal(err, otherErr)
	}
	plain, secure := echo(t, nil), echo(t, must(ServerKeys(certificate, key)))
	viaDialer := Client{Dialer: func(context.Context, string) (net.Conn, error) { return net.Dial("tcp", plain) }}
	for name, c := range map[string]struct {
		client  Client
		address string
		size    int
		refusal string
	}{
		"empty":          {Client{}, plain, 0, ""},
		"large":          {Client{Token: "t0ken"}, plain, 3 << 20, ""},
		"too large":      {Client{}, plain, 5 << 20, "larger than max"},
		"own dialer":     {viaDialer, "any name", 100, ""},
		"TLS":            {Client{Token: "t0ken", CA: certificate}, secure, 1 << 20, ""},
		"TLS by name":    {Client{CA: certificate, ServerName: "pool"}, secure, 100, ""},
		"another name":   {Client{CA: certificate, ServerName: "lake"}, secure, 100, "not lake"},
		"another issuer": {Client{CA: other}, secure, 100, "unknown authority"},
		"no TLS":         {Client{}, secure, 100, "Unavailable"},
	} {
		if err := roundTrip(t, c.client, c.address, c.size); (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, c.refusal)
		}
	}
}

func TestTroubleNamesTheFix(t *testing.T) {
	certificate, key, err := SelfSigned("pool")
	other, _, otherErr := SelfSigned("pool")
	if err != nil || otherErr != nil {
		t.Fatal(err, otherErr)
	}
	plain, secure := echo(t, nil), echo(t, must(ServerKeys(certificate, key)))
	down := func(context.Context, string) (net.Conn, error) { return nil, io.ErrClosedPipe }
	for name, c := range map[string]struct {
		client          Client
		address, advice string
	}{
		"another name":   {Client{CA: certificate, ServerName: "lake"}, secure, "subjectAltName"},
		"by address":     {Client{CA: certificate}, secure, "subjectAltName"},
		"another issuer": {Client{CA: other, ServerName: "pool"}, secure, "the one that signed it"},
		"needless TLS":   {Client{CA: certificate}, plain, "only if"},
		"down":           {Client{Dialer: down}, plain, "cannot be reached"},
	} {
		advice, detail := Diagnose(status.Convert(roundTrip(t, c.client, c.address, 0)).Message())
		if !strings.Contains(advice, c.advice) || detail == "" || strings.Contains(detail, "desc =") {
			t.Errorf("%s: %s (%s)", name, advice, detail)
		}
	}
}

// The refusal comes before any socket is opened.
func TestOffLoopbackNeedsTLSAndToken(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		for lacks, has := range map[string][2]bool{"TLS": {false, true}, "token": {true, false}} {
			if _, err := Listen(address, has[0], has[1]); err == nil || !strings.Contains(err.Error(), lacks) {
				t.Errorf("%s without %s: %v", address, lacks, err)
			}
		}
	}
	if got := must(Client{}.security("worker.invalid:1")).Info().SecurityProtocol; got != "tls" {
		t.Errorf("a client would speak %s off loopback", got)
	}
}
