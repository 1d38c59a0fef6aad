// Package protocol has the messages between a pipeline and its client in another process.
//
// A session is a stream of messages. Each has a header of kind u32, request id u32 (never 0) and body length
// u64, all little-endian. Each request gets one reply with its id, in order, and no more than
// MaxRequests may be unanswered. Logs and asks come between replies.
// The session ends when the client closes the stream.
//
//	call     JSON {version, method, arguments}   answered by result or error
//	next     empty                               answered by batch, end or error
//	cancel   empty: the client will ignore the reply to this id; a next is undone
//	release  u64: the offset of a shared buffer that the client no longer views
//	answer   to the ask with this id
//
//	result   JSON
//	error    JSON {kind, message, step, key, epoch}
//	end      empty: the epoch is over, and the next request starts the next one
//	log      JSON {level, message}, with the levels of Python's logging
//	batch    see BatchEncoder
//	ask      work for a step that runs in the client: see package callback
package protocol

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
)

// Version is in every call. The header and the error message keep their form in all
// versions, so that a mismatch can be reported.
const Version = 1

// Kind says what a message is.
type Kind uint32

// The client's messages.
const (
	Call Kind = iota + 1
	Next
	Release
	Cancel
	Answer
)

// The engine's messages.
const (
	Result Kind = iota + 16
	Batch
	End
	Error
	Log
	Ask
)

const (
	// HeaderSize is the length of a message with no body.
	HeaderSize = 16
	// MaxRequests is how many requests an engine queues while it still reads the other messages.
	MaxRequests = 16
	// MaxBody bounds a client's message. A checkpoint can hold the samples that stream steps are waiting on.
	MaxBody   = 1 << 30
	firstStep = 4 << 20
)

var le = binary.LittleEndian

// Message is a header and its body.
type Message struct {
	Kind Kind
	ID   uint32
	Body []byte
}

// ReadHeader reads a message as far as its body, and returns that body's size.
func ReadHeader(r io.Reader) (m Message, size uint64, err error) {
	var header [HeaderSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return m, 0, err
	}
	return Message{Kind: Kind(le.Uint32(header[:])), ID: le.Uint32(header[4:])}, le.Uint64(header[8:]), nil
}

// Read reads a client's message.
func Read(r io.Reader) (Message, error) {
	m, size, err := ReadHeader(r)
	if size == 0 {
		return m, err
	}
	if size > MaxBody {
		return m, fmt.Errorf("a message of %d bytes is past the limit of %d", size, MaxBody)
	}
	// The body grows as it arrives, so a header alone allocates little.
	for have := 0; have < int(size) && err == nil; have = len(m.Body) {
		more := min(int(size)-have, max(3*have, firstStep))
		m.Body = slices.Grow(m.Body, more)[:have+more]
		if _, err = io.ReadFull(r, m.Body[have:]); err == io.EOF {
			err = io.ErrUnexpectedEOF
		}
	}
	return m, err
}

// WriteTo writes the message, in one call unless it is long.
func (m Message) WriteTo(w io.Writer) (int64, error) {
	parts := net.Buffers{m.appendHeader(nil), m.Body}
	if len(m.Body) <= longestCopied {
		parts = net.Buffers{append(parts[0], m.Body...)}
	}
	return parts.WriteTo(w)
}

// AppendTo appends the message as it travels.
func (m Message) AppendTo(dst []byte) []byte { return append(m.appendHeader(dst), m.Body...) }

func (m Message) appendHeader(dst []byte) []byte {
	return le.AppendUint64(le.AppendUint32(le.AppendUint32(dst, uint32(m.Kind)), m.ID), uint64(len(m.Body)))
}

// JSON makes a message whose body is a value.
func JSON(k Kind, value any) (Message, error) {
	body, err := json.Marshal(value)
	return Message{Kind: k, Body: body}, err
}

// Invocation is the body of a Call.
type Invocation struct {
	Version   int             `json:"version"`
	Method    string          `json:"method"`
	Arguments json.RawMessage `json:"arguments"`
}

// ParseCall reads the body of a Call, and refuses one of another version.
func ParseCall(body []byte) (c Invocation, err error) {
	if err := json.Unmarshal(body, &c); err != nil {
		return c, fmt.Errorf("bad call: %w", err)
	}
	if c.Version != Version {
		return c, fmt.Errorf("the client speaks protocol %d and the engine %d: install both from one checkout, or unset CEDAR_ENGINE", c.Version, Version)
	}
	return c, nil
}

// Failure is the body of an Error.
type Failure struct {
	Kind    string `json:"kind"` // pipeline, sample or engine
	Message string `json:"message"`
	Step    string `json:"step"`
	Key     string `json:"key"`
	Epoch   int64  `json:"epoch"`
}

// LogLine is the body of a Log. Debug, info, warning and error are 10, 20, 30 and 40, as in Python.
type LogLine struct {
	Level   int    `json:"level"`
	Message string `json:"message"`
}

// NewLog makes a Log.
func NewLog(level slog.Level, text string) Message {
	m, _ := JSON(Log, LogLine{max(1, 20+int(level)*10/4), text})
	return m
}

// SlogLevel is the level that NewLog was given.
func (l LogLine) SlogLevel() slog.Level { return slog.Level((l.Level - 20) * 4 / 10) }
