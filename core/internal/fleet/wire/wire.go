// Package wire encodes what a trainer asks of a remote worker, and the worker's answers.
//
// A message is a version and a length of four bytes each, a JSON head of that length, and then, at the
// next multiple of record.FrameAlign, a frame of samples.
package wire

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cedar-engine/cedar-engine/core/record"
)

const (
	version    = 1
	prefixSize = 8
	// MaxSamples bounds the inputs of a Task, and MaxEcho the bytes of an echo.
	MaxSamples = 1 << 16
	MaxEcho    = 4 << 20
)

// Request is a Handshake, a Task, or else a wish for Echo bytes, by which the link is measured.
type Request struct {
	Handshake *Handshake `json:"greeting,omitzero"`
	Task      *Task      `json:"task,omitzero"`
	Echo      int        `json:"echo,omitzero"`
}

// Handshake hands over a plan, once.
type Handshake struct {
	Outline Outline `json:"outline"`
	// Source identifies the trainer's source and its list of samples. It is empty if it may not be read remotely.
	Source string `json:"source"`
	// Proof covers the versions of the samples at Indexes.
	Indexes []int64 `json:"indexes"`
	Proof   string  `json:"proof"`
}

// HandshakeReply answers a Handshake.
type HandshakeReply struct {
	// Plan is the name by which tasks refer to the plan.
	Plan  string `json:"plan"`
	Cores int    `json:"cores"`
	// Reads says that the worker sees the same data.
	Reads bool `json:"reads"`
	// Refusals holds, for each of the plan's steps, why the worker will not run it, or nothing.
	Refusals []string `json:"refusals"`
}

// StepRange is the steps of a plan from From up to To. Results are cached after those before CacheAt, unless that is negative.
type StepRange struct {
	Plan    string `json:"plan"`
	From    int    `json:"from"`
	To      int    `json:"to"`
	CacheAt int    `json:"cache_at"`
	// Prepares says that the cache holds what the step at CacheAt prepares.
	Prepares bool `json:"prepares,omitzero"`
	// These are as in a plan.
	SeekIndexes    bool  `json:"seek_indexes,omitzero"`
	SeekIndexBytes int64 `json:"seek_index_bytes,omitzero"`
}

// Task asks for a StepRange on the samples in the message's frame, or else on those that Refs name.
type Task struct {
	StepRange
	Seed uint64 `json:"seed,omitzero"`
	// Refs holds each sample's index, pass and round, and Proof covers their versions.
	Refs  [][3]uint64 `json:"refs,omitzero"`
	Proof string      `json:"proof,omitzero"`
}

// Result answers a Task. Each Origin in its frame, and each number here, is a place among the task's inputs.
type Result struct {
	// Unproven says that the worker sees other data, and has done nothing.
	Unproven bool `json:"unproven,omitzero"`
	// Failed inputs carry no error: the trainer runs them itself, so that only its own verdict skips a sample.
	Failed []int `json:"failed,omitzero"`
	// Cause is that of the first, for the case that they fail only on the worker.
	Cause *Cause `json:"cause,omitzero"`
	// Held inputs are now in the worker's cache.
	Held    []int         `json:"held,omitzero"`
	Read    time.Duration `json:"read"`
	Queued  time.Duration `json:"queued,omitzero"` // for a core
	Compute time.Duration `json:"compute"`
}

// Cause says why a worker has failed a sample.
type Cause struct {
	Step      string `json:"step"`
	Error     string `json:"error"`
	Transient bool   `json:"transient,omitzero"`
}

func frameStart(headSize int) int {
	return (prefixSize + headSize + record.FrameAlign - 1) &^ (record.FrameAlign - 1)
}

// Encode writes a message into memory from alloc.
func Encode(head any, entries []record.Entry, alloc func(int) []byte) ([]byte, error) {
	text, err := json.Marshal(head)
	if err != nil {
		return nil, err
	}
	start := frameStart(len(text))
	message := alloc(start + record.FrameSize(entries))
	binary.LittleEndian.PutUint32(message, version)
	binary.LittleEndian.PutUint32(message[4:], uint32(len(text)))
	clear(message[prefixSize+copy(message[prefixSize:], text) : start])
	record.EncodeFrame(message[start:], entries)
	return message, nil
}

// Decode reads a message from an untrusted writer. The entries alias it, and are good until the decoder's next use.
func Decode(message []byte, head any, decoder *record.Decoder) ([]record.Entry, error) {
	errShort := errors.New("the message is cut short")
	if len(message) < prefixSize {
		return nil, errShort
	}
	if v := binary.LittleEndian.Uint32(message); v != version {
		return nil, fmt.Errorf("the message has version %d, and this engine reads version %d; run the same release at both ends", v, version)
	}
	size := int(binary.LittleEndian.Uint32(message[4:]))
	if frameStart(size) > len(message) {
		return nil, errShort
	}
	if err := json.Unmarshal(message[prefixSize:prefixSize+size], head); err != nil {
		return nil, fmt.Errorf("the message is damaged: %w", err)
	}
	frame := message[frameStart(size):]
	return decoder.Decode(frame, frame)
}
