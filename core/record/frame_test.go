package record_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/record"
)

type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) error {
	*h = record.NewAligned(len(text) / 2)
	_, err := hex.Decode(*h, text)
	return err
}

type vectorValue struct {
	record.Type
	Data  hexBytes
	Items []vectorValue
}

func (v vectorValue) value() record.Value {
	out := record.Value{Kind: v.Kind, DType: v.DType, Role: v.Role, Shape: record.Dims(v.Shape...), Data: v.Data}
	for _, item := range v.Items {
		out.Items = append(out.Items, item.value())
	}
	return out
}

type vector struct {
	Name    string
	Frame   hexBytes
	Samples []struct {
		Key    string
		Seed   uint64 `json:",string"`
		Origin uint32
		Fields []struct {
			Name  string
			Value vectorValue
		}
	}
}

func vectors(t testing.TB) (good, bad []vector) {
	data, err := os.ReadFile("../../sdk/testdata/vectors.json")
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		Frames []vector
		Bad    []vector `json:"bad_frames"`
	}
	if err := json.Unmarshal(data, &file); err != nil {
		t.Fatal(err)
	}
	return file.Frames, file.Bad
}

func encode(entries []record.Entry) []byte {
	frame := bytes.Repeat([]byte{0xaa}, record.FrameSize(entries))
	return frame[:record.EncodeFrame(frame, entries)]
}

func sameEntries(a, b []record.Entry) bool {
	return slices.EqualFunc(a, b, func(x, y record.Entry) bool {
		return x.Key == y.Key && x.Seed == y.Seed && x.Origin == y.Origin &&
			slices.EqualFunc(x.Fields, y.Fields, func(f, g record.Field) bool { return f.Name == g.Name && f.Value.Equal(g.Value) })
	})
}

func TestFramesMatchTheVectors(t *testing.T) {
	good, bad := vectors(t)
	var decoder record.Decoder // Shared, to show that nothing leaks from one frame into the next.
	for _, v := range good {
		var want []record.Entry
		for _, s := range v.Samples {
			e := record.Entry{Sample: record.Sample{Key: s.Key, Seed: s.Seed}, Origin: s.Origin}
			for _, f := range s.Fields {
				e.Set(f.Name, f.Value.value())
			}
			want = append(want, e)
		}
		if got := encode(want); !bytes.Equal(got, v.Frame) {
			t.Errorf("%s: encoded as\n%x, want\n%x", v.Name, got, v.Frame)
		}
		if got, err := decoder.Decode(v.Frame, v.Frame); err != nil || !sameEntries(got, want) {
			t.Errorf("%s: decoded as %v, %v", v.Name, got, err)
		}
	}
	for _, v := range bad {
		if _, err := record.Unmarshal(v.Frame); err == nil {
			t.Errorf("%s: accepted", v.Name)
		}
	}
}

func TestDeepListsAreRefused(t *testing.T) {
	v := record.NewString("x")
	for range record.MaxListDepth + 1 {
		v = record.NewList([]record.Value{v})
	}
	_, err := record.Unmarshal(record.Marshal(record.Sample{Fields: []record.Field{{Name: "x", Value: v}}}))
	if err == nil || !strings.Contains(err.Error(), "limit of 128") {
		t.Errorf("got %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	good, bad := vectors(f)
	for _, v := range slices.Concat(good, bad) {
		f.Add([]byte(v.Frame))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		entries, err := new(record.Decoder).Decode(frame, frame)
		if err != nil {
			return
		}
		again := encode(entries)
		if got, err := new(record.Decoder).Decode(again, again); err != nil || !sameEntries(got, entries) {
			t.Errorf("an accepted frame did not survive a round trip: %v", err)
		}
	})
}
