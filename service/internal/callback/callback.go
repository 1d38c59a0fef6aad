// Package callback lets an engine on a server run steps in its client. The steps stay in the engine's
// plan, so seeds, filters, skips, lanes and checkpoints are those of an embedded run. Only their work
// crosses over, a chunk at a time.
//
// The body of an ask or an answer is a frame, then a note in JSON, then the note's length as a u32.
package callback

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Offers are the operators that a client runs itself, by the name of their plugin.
type Offers map[string][]Offer

// Offer is an operator without its code.
type Offer struct {
	Spec      op.Spec `json:"spec"`
	Code      string  `json:"code"`
	Libraries string  `json:"libraries,omitempty"`
	// Assets is op.Step.Assets, by the id of each step that uses the operator.
	Assets map[string]string `json:"assets,omitempty"`
}

// note is what goes with the samples.
type note struct {
	// Steps, in an ask, are the ids of the steps to apply in turn.
	Steps []string `json:"steps,omitempty"`
	// Members, in an ask, has the paths into each step's samples, since only the server knows the types.
	Members map[string]map[string]record.Member `json:"members,omitempty"`
	// Faults, in an answer, are the samples that failed. One with no step fails the whole call.
	Faults []fault `json:"faults,omitempty"`
}

type fault struct {
	Sample    int    `json:"sample"`
	Step      string `json:"step"`
	Message   string `json:"message"`
	Transient bool   `json:"transient,omitempty"`
	Fatal     bool   `json:"fatal,omitempty"`
}

func newFault(sample int, step string, err error) fault {
	return fault{sample, step, err.Error(), op.IsTransient(err), op.IsFatal(err)}
}

func (f fault) error() error {
	err := errors.New(f.Message)
	if f.Transient {
		return op.Transient(err)
	} else if f.Fatal {
		return op.Fatal(err)
	}
	return err
}

func encode(entries []record.Entry, n note) []byte {
	text, _ := json.Marshal(n) // It holds only strings and numbers.
	size := record.FrameSize(entries)
	body := make([]byte, size, size+len(text)+4)
	record.EncodeFrame(body, entries)
	return binary.LittleEndian.AppendUint32(append(body, text...), uint32(len(text)))
}

func decode(body []byte) (entries []record.Entry, n note, err error) {
	end := len(body) - 4
	if end < 0 || int(binary.LittleEndian.Uint32(body[end:])) > end {
		return nil, n, errors.New("the message is cut short")
	}
	start := end - int(binary.LittleEndian.Uint32(body[end:]))
	if err := json.Unmarshal(body[start:end], &n); err != nil {
		return nil, n, err
	}
	entries, err = new(record.Decoder).Decode(body[:start], body[:start])
	return entries, n, err
}

// series is steps that share a round trip. A flat-map is always alone.
type series []*op.Step

func (s series) reads(field string) bool {
	return slices.ContainsFunc(s, func(step *op.Step) bool { return step.Opaque || slices.Contains(step.Reads, field) })
}

// withTargets reports whether a sample with targets travels whole, both ways.
func (s series) withTargets() bool {
	return slices.ContainsFunc(s, func(step *op.Step) bool { return step.WithTargets })
}

func (s series) writes(field string) bool {
	return s.replaces() || s.withTargets() || slices.ContainsFunc(s, func(step *op.Step) bool { return slices.Contains(step.Writes, field) })
}

// replaces reports whether the result is a whole sample.
func (s series) replaces() bool {
	return slices.ContainsFunc(s, func(step *op.Step) bool { return step.Opaque && step.Kind != op.Filter })
}

func entry(origin int, s record.Sample, wanted func(field string) bool) record.Entry {
	s.Fields = slices.DeleteFunc(slices.Clone(s.Fields), func(f record.Field) bool { return !wanted(f.Name) })
	return record.Entry{Sample: s, Origin: uint32(origin)}
}
