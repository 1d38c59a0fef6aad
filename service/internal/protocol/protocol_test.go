package protocol

import (
	"bytes"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/arena"
)

func TestLogsWaitForAClientUpToALimit(t *testing.T) {
	var stream bytes.Buffer
	out := NewOutbox(&stream)
	for range maxQueuedLogs + 5 {
		out.Log(slog.LevelInfo, "hello")
	}
	if err := out.Send(Message{Kind: End}); err != nil {
		t.Fatal(err)
	}
	var got []string
	for m, err := Read(&stream); err != io.EOF; m, err = Read(&stream) {
		got = append(got, string(m.Body))
	}
	if len(got) != maxQueuedLogs+2 || got[0] != `{"level":20,"message":"hello"}` ||
		got[maxQueuedLogs] != `{"level":30,"message":"5 more log messages were dropped"}` {
		t.Errorf("got %d messages, the last of them %q", len(got), got[len(got)-3:])
	}
}

func TestOnlyListsThatSplitBackAreJoined(t *testing.T) {
	text := record.NewString
	if got, ok := joined(record.NewList([]record.Value{text(""), text("b"), text("")})); !ok || string(got.Data) != "\x00b\x00" {
		t.Errorf("got %q, %v", got.Data, ok)
	}
	for _, items := range [][]record.Value{{}, {text("a\x00")}, {text("a"), {}}, {text("a"), record.NewBytes(nil)}} {
		if got, ok := joined(record.NewList(items)); ok {
			t.Errorf("joined %v into %q", items, got.Data)
		}
	}
}

func FuzzReadMessage(f *testing.F) {
	f.Add(Message{Call, 1, []byte("{}")}.AppendTo(nil))
	f.Add(bytes.Repeat([]byte{0xff}, HeaderSize))
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := Read(bytes.NewReader(data)); err == nil && !bytes.HasPrefix(data, m.AppendTo(nil)) {
			t.Errorf("read %+v", m)
		}
	})
}

func TestABatchReadsBackHoweverItsFieldsTravel(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "batches"))
	if err != nil {
		t.Fatal(err)
	}
	memory := arena.New(file)
	defer memory.Close()
	read := func(p arena.Place) ([]byte, error) {
		buffer := make([]byte, p.Size)
		_, err := file.ReadAt(buffer, p.Offset)
		return buffer, err
	}
	item := rapid.Custom(func(t *rapid.T) record.Value {
		size := rapid.SampledFrom([]int{0, 3, maxInline + 1, maxJoined + 1}).Draw(t, "size")
		kind := rapid.SampledFrom([]record.Kind{record.Bytes, record.String}).Draw(t, "kind")
		return record.Value{Kind: kind, Data: bytes.Repeat([]byte{rapid.ByteRange(0, 2).Draw(t, "byte")}, size)}
	})
	object := rapid.Custom(func(t *rapid.T) record.Value {
		return record.NewStruct(record.Field{Name: "x", Value: item.Draw(t, "x")}, record.Field{Name: "y", Value: item.Draw(t, "y")})
	})
	value := rapid.OneOf(item, object, rapid.Map(rapid.SliceOfN(object, 0, 2), record.NewList), rapid.Map(rapid.SliceOfN(item, 0, 4), record.NewList))
	rapid.Check(t, func(t *rapid.T) {
		sent := []record.Field{{Name: "a", Value: value.Draw(t, "a")}, {Name: "b", Value: value.Draw(t, "b")}}
		encoder := BatchEncoder{Memory: rapid.SampledFrom([]*arena.Arena{nil, memory}).Draw(t, "memory")}
		view, err := ViewBatch(encoder.Encode(sent, 3, 5, 7))
		if err != nil {
			t.Fatal(err)
		}
		got, size, err := view.Fields(read)
		same := slices.EqualFunc(sent, got.Fields, func(a, b record.Field) bool { return a.Name == b.Name && a.Value.Equal(b.Value) })
		if err != nil || !same || view.Epoch != 3 || view.Index != 5 || size != 7 {
			t.Fatalf("batch %d of epoch %d has %d samples, and the same fields: %v; %v", view.Index, view.Epoch, size, same, err)
		}
		for _, field := range view.Shared {
			if err := memory.Return(field.Offset); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func FuzzViewBatch(f *testing.F) {
	f.Add(new(BatchEncoder).Encode([]record.Field{{Name: "a", Value: record.NewString("b")}}, 0, 0, 1))
	f.Fuzz(func(t *testing.T, body []byte) {
		if view, err := ViewBatch(body); err == nil {
			_, _, _ = view.Fields(func(p arena.Place) ([]byte, error) {
				if p.Offset < p.SegmentOffset || uint64(p.Offset)+uint64(p.Size) > uint64(p.SegmentOffset)+uint64(p.SegmentSize) {
					t.Errorf("%+v lies outside its segment", p)
				}
				return body, nil
			})
		}
	})
}
