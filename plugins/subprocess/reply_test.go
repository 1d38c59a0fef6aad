package subprocess

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
)

// receive hands a map of the field x a response, with content in the shared memory.
func receive(t *testing.T, response string, content []byte) error {
	var parsed pluginrpc.Response
	if err := json.Unmarshal([]byte(response), &parsed); err != nil {
		return err
	}
	file, err := newSharedFile()
	if err != nil {
		t.Fatal(err)
	}
	p := &process{memory: pluginrpc.Memory{File: file}}
	defer p.memory.Close()
	memory, err := p.memory.Reserve(len(content) + 1)
	if err != nil {
		t.Fatal(err)
	}
	copy(memory, content)
	ports := []op.Port{{Field: "x"}}
	k := newKernel(nil, step{spec: op.Spec{Kind: op.Map, Reads: ports, Writes: ports}, setup: new(pluginrpc.Setup)})
	c := &op.Chunk{Items: make([]op.Item, 1)}
	return k.readReply(p, parsed, c, []*op.Item{&c.Items[0]})
}

var good = record.Sample{Fields: []record.Field{{Name: "x", Value: record.NewScalar(1.5)}}}

func TestMalformedRepliesAreRefused(t *testing.T) {
	for _, c := range []struct {
		response string
		samples  []record.Sample
		want     string
	}{
		{`{"table": -1, "end": 200}`, nil, "not before its end"},
		{`{"end": 4000000000}`, nil, "shared memory has"},
		{`{"table": 1, "end": 200}`, nil, "bad frame"},
		{`{"end": 200}`, nil, "0 results"},
		{`{"end": 200}`, []record.Sample{{}}, `lacks the field "x"`},
		{`{"end": 200}`, []record.Sample{good, good}, "origin 1 is out of range"},
		{`{"end": 200, "failures": [{"index": 1}]}`, nil, "out of range"},
		{`{"end": 200, "failures": [{"step": -1}]}`, nil, "out of range"},
	} {
		if err := receive(t, c.response, record.Marshal(c.samples...)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.response, err, c.want)
		}
	}
}

func FuzzReply(f *testing.F) {
	f.Add(`{"end": 200}`, record.Marshal(good))
	f.Add(`{"end": 16, "failures": [{"index": 0, "step": 0, "error": "no"}]}`, record.Marshal())
	f.Fuzz(func(t *testing.T, response string, content []byte) { _ = receive(t, response, content) })
}
