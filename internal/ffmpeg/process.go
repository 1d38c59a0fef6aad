package ffmpeg

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// silenceLimit ends a helper that neither answers nor computes. One that computes ends itself.
const silenceLimit = 2 * time.Minute

var (
	// ErrCrashed means that the helper has ended, which need not be the file's doing.
	ErrCrashed = errors.New("the decoder crashed")
	// ErrStuck means that one packet took too long.
	ErrStuck = fmt.Errorf("the decoder hung: one packet took over %d seconds of CPU time", packetSeconds)
)

// Failure is FFmpeg's refusal of a request.
type Failure string

func (f Failure) Error() string { return string(f) }

// Process is a running helper, for one goroutine at a time. Nothing that it sends is trusted.
type Process struct {
	// Release is FFmpeg's own name for its version.
	Release string

	decoders []string
	conn     net.Conn
	reader   *bufio.Reader
	stop     func() syscall.WaitStatus // nil once it has ended
	message  []byte

	shared []byte
	// These are the bytes in use of the input area, of the output area and of the helper's heap.
	inputUsed, outputUsed, heap int64
}

// Start returns once the helper has loaded the library.
func Start(ctx context.Context, l Library) (*Process, error) {
	p := &Process{}
	err := p.connect(ctx, l)
	var greeting []string
	if err == nil {
		err = p.events(ctx, func(_ kind, body []byte) error {
			_, text := taggedText(body)
			greeting = append(greeting, text)
			return nil
		})
	}
	if err == nil && len(greeting) == 0 {
		err = p.malformed()
	}
	if err != nil {
		p.Close()
		return nil, fmt.Errorf("cannot load FFmpeg from %s: %w", l.Path, err)
	}
	p.Release, p.decoders = greeting[0], greeting[1:]
	return p, nil
}

func (p *Process) connect(ctx context.Context, l Library) error {
	ends, stop, err := launch(ctx, l)
	defer ends.Close()
	if err != nil {
		return err
	}
	p.stop = stop
	p.shared, err = unix.Mmap(int(ends.Memory.Fd()), 0, InputSize+outputSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return os.NewSyscallError("mmap", err)
	}
	if p.conn, err = net.FileConn(ends.EngineSocket); err != nil {
		return err
	}
	p.reader = bufio.NewReaderSize(p.conn, 64<<10)
	return nil
}

// Alive reports whether the helper can take another request, as far as is known.
func (p *Process) Alive() bool { return p.stop != nil }

// Memory is the bytes that the helper holds, with those that it shares with the engine.
func (p *Process) Memory() int64 {
	const libraryData = 8 << 20
	return libraryData + p.heap + p.inputUsed + p.outputUsed
}

// Close ends the helper, and waits for that.
func (p *Process) Close() {
	if p.Alive() {
		p.end()
	}
	if p.conn != nil {
		p.conn.Close()
	}
	if p.shared != nil {
		_ = unix.Munmap(p.shared) // It fails only for what is not mapped.
		p.shared = nil
	}
}

func (p *Process) end() syscall.WaitStatus {
	stop := p.stop
	p.stop = nil
	return stop()
}

// Input returns a part of the input area.
func (p *Process) Input(at, length int64) []byte {
	p.inputUsed = max(p.inputUsed, at+length)
	return p.shared[:InputSize:InputSize][at : at+length]
}

func (p *Process) send(k kind, body []byte) {
	p.message = append(append(p.message[:0], bytesOf(header{k, int32(len(body))})...), body...)
	_, _ = p.conn.Write(p.message) // If the helper is gone, the next read says so.
}

// events calls handle with each event, up to the end of the request. If that fails, the helper is ended.
func (p *Process) events(ctx context.Context, handle func(k kind, body []byte) error) error {
	interrupt := context.AfterFunc(ctx, func() { p.conn.Close() })
	inStep := false
	defer func() {
		if closed := !interrupt(); (closed || !inStep) && p.Alive() {
			p.end()
		}
	}()
	for {
		k, body, err := p.receive()
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return err
		case k == kindDone:
			p.heap = min(max(parse[int64](body), 0), 8<<30)
			inStep = true
			return nil
		case k == kindFailed:
			inStep = true
			return Failure(printable(body))
		}
		if err := handle(k, body); err != nil {
			return err
		}
	}
}

// receive returns a body that is valid until the next message, in either direction.
func (p *Process) receive() (kind, []byte, error) {
	const largest = 16 << 20
	if p.reader.Buffered() == 0 {
		_ = p.conn.SetReadDeadline(time.Now().Add(silenceLimit)) // The read reports a closed socket.
	}
	if err := p.read(int(unsafe.Sizeof(header{}))); err != nil {
		return 0, nil, err
	}
	h := parse[header](p.message)
	if h.size < 0 || h.size > largest {
		return 0, nil, p.malformed()
	}
	err := p.read(int(h.size))
	return h.kind, p.message, err
}

func (p *Process) read(size int) error {
	p.message = append(p.message[:0], make([]byte, size)...)
	_, err := io.ReadFull(p.reader, p.message)
	if err == nil {
		return nil
	}
	switch status := p.end(); {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("%w: it did not answer for %v", ErrCrashed, silenceLimit)
	case status.Signaled():
		return fmt.Errorf("%w (%v)", ErrCrashed, status.Signal())
	case status.ExitStatus() == exitStuck:
		return ErrStuck
	default:
		return fmt.Errorf("%w (exit status %d)", ErrCrashed, status.ExitStatus())
	}
}

func (p *Process) malformed() error {
	p.end()
	return fmt.Errorf("%w: its answer is malformed", ErrCrashed)
}

func taggedText(body []byte) (tag int64, text string) {
	return parse[int64](body), printable(body[min(len(body), 8):])
}

// printable makes one short line of a text that may quote a file's bytes.
func printable(text []byte) string {
	const longest = 512
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return ' '
		}
		return r
	}, string(text[:min(len(text), longest)])))
}
