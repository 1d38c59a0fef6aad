package callback

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/service/internal/protocol"
)

// loop is a client that answers each ask as it is written.
type loop struct {
	caller *Caller
	answer func(ask []byte) []byte
}

func (l *loop) Write(data []byte) (int, error) {
	ask, err := protocol.Read(bytes.NewReader(data))
	l.caller.Deliver(protocol.Message{ID: ask.ID, Body: l.answer(ask.Body)})
	return len(data), err
}

func run(steps series, answer func([]byte) []byte, texts ...string) ([]op.Item, error) {
	client, chunk := &loop{answer: answer}, &op.Chunk{Items: make([]op.Item, len(texts))}
	client.caller = NewCaller(protocol.NewOutbox(client))
	for i, text := range texts {
		chunk.Items[i].Set("text", record.NewString(text))
		chunk.Items[i].Set("unread", record.NewString("kept"))
	}
	return chunk.Items, kernel{client.caller, steps}.Run(context.Background(), chunk)
}

var (
	shout = &op.Step{ID: "shout", Kind: op.Map, Reads: []string{"text"}, Writes: []string{"text"},
		Kernel: op.Each("shout", func(_ *op.Chunk, it *op.Item) error {
			if len(it.Fields) != 1 {
				return errors.New("a field that is not read was sent")
			} else if len(it.Get("text").Data) == 0 {
				return op.Transient(errors.New("empty"))
			}
			it.Set("text", record.NewString(strings.ToUpper(string(it.Get("text").Data))))
			return nil
		})}
	short = &op.Step{ID: "short", Kind: op.Filter, Reads: []string{"text"},
		Kernel: op.Each("short", func(_ *op.Chunk, it *op.Item) error {
			it.Dropped = len(it.Get("text").Data) > 2
			return nil
		})}
)

func bound(step *op.Step) func(map[string]record.Member) (*op.Step, error) {
	return func(map[string]record.Member) (*op.Step, error) { return step, nil }
}

func TestResultsDropsAndFaultsComeBack(t *testing.T) {
	own := Steps{"shout": bound(shout), "short": bound(short)}
	items, err := run(series{shout, short}, func(ask []byte) []byte { return own.Answer(t.Context(), ask) }, "", "long", "ok")
	if err != nil || items[0].FailedStep != "shout" || !op.IsTransient(items[0].Err) || !items[1].Dropped ||
		string(items[2].Get("text").Data) != "OK" || items[2].Get("unread") == nil {
		t.Errorf("got %+v, %v", items, err)
	}
}

func TestAClientRunsOnlyItsOwnSteps(t *testing.T) {
	_, err := run(series{shout}, func(ask []byte) []byte { return Steps{"short": bound(short)}.Answer(t.Context(), ask) }, "a")
	if !op.IsFatal(err) || !strings.Contains(err.Error(), "does not name steps") {
		t.Errorf("got %v", err)
	}
}

func FuzzEitherEnd(f *testing.F) {
	f.Add(encode(make([]record.Entry, 2), note{Steps: []string{"shout"}}))
	f.Add(encode(nil, note{Faults: []fault{{Sample: 1, Step: "shout"}}}))
	f.Fuzz(func(t *testing.T, body []byte) {
		if _, _, err := decode(Steps{"shout": bound(shout)}.Answer(t.Context(), bytes.Clone(body))); err != nil {
			t.Errorf("the client's answer is malformed: %v", err)
		}
		if items, err := run(series{shout}, func([]byte) []byte { return body }, "a"); err == nil && items[0].Dropped {
			t.Error("a map has dropped a sample")
		}
	})
}
