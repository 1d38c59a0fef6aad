// Package service runs a pipeline for a client in another process.
//
// A session is a stream of messages. Each has a header of kind u32, request id u32 (never 0) and body length
// u64, all little-endian. The client makes one request at a time, and each gets one reply with its
// id. Logs come between replies. The session ends when the client closes the stream.
//
//	call     JSON {version, method, arguments}   answered by result or error
//	next     empty                               answered by batch, end or error
//	cancel   empty: the client will ignore the reply to this id; a next is undone
//	release  u64: the offset of a shared buffer that the client no longer views
//
//	result   JSON
//	error    JSON {kind, message, step, key, epoch}
//	end      empty: the epoch is over, and the next request starts the next one
//	log      JSON {level, message}, with the levels of Python's logging
//	batch    see batchEncoder
//
// Nothing but child.go knows how the stream and the shared memory were set up.
package service

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
)

// protocolVersion is in every call. The header and the error message keep their form in all
// versions, so that a mismatch can be reported.
const protocolVersion = 1

type kind uint32

const (
	kindCall kind = iota + 1
	kindNext
	kindRelease
	kindCancel
)

const (
	kindResult kind = iota + 16
	kindBatch
	kindEnd
	kindError
	kindLog
)

const (
	headerSize = 16
	maxRequest = 1 << 30 // a checkpoint can hold the samples that stream steps are waiting on
)

var le = binary.LittleEndian

type message struct {
	kind kind
	id   uint32
	body []byte
}

func readMessage(r io.Reader) (message, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return message{}, err
	}
	m, size := message{kind: kind(le.Uint32(header[:])), id: le.Uint32(header[4:])}, le.Uint64(header[8:])
	if size == 0 {
		return m, nil
	}
	if size > maxRequest {
		return m, fmt.Errorf("a message of %d bytes is past the limit of %d", size, maxRequest)
	}
	var err error
	// The body grows as it arrives, so a header alone allocates nothing.
	if m.body, err = io.ReadAll(io.LimitReader(r, int64(size))); err == nil && uint64(len(m.body)) < size {
		err = io.ErrUnexpectedEOF
	}
	return m, err
}

func (m message) appendTo(dst []byte) []byte {
	dst = le.AppendUint32(le.AppendUint32(dst, uint32(m.kind)), m.id)
	return append(le.AppendUint64(dst, uint64(len(m.body))), m.body...)
}

func jsonMessage(k kind, value any) (message, error) {
	body, err := json.Marshal(value)
	return message{kind: k, body: body}, err
}

type call struct {
	Version   int             `json:"version"`
	Method    string          `json:"method"`
	Arguments json.RawMessage `json:"arguments"`
}

type failure struct {
	Kind    string `json:"kind"` // pipeline, sample or engine
	Message string `json:"message"`
	Step    string `json:"step"`
	Key     string `json:"key"`
	Epoch   int64  `json:"epoch"`
}
