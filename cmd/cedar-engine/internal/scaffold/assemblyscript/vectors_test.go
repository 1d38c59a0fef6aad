package assemblyscript_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/record"
)

type vectorValue struct {
	record.Type
	Data  string
	Items []vectorValue
}

// String is the form of `show` in testdata/plugin/vectors.ts.
func (v vectorValue) String() string {
	line := fmt.Sprintf("%d %d %d %v %s\n", v.Kind, v.DType, v.Role, v.Shape, v.Data)
	for _, item := range v.Items {
		line += item.String()
	}
	return line
}

type vectorFrame struct {
	Name, Frame string
	Samples     []struct {
		Key, Seed string
		Origin    int
		Fields    []struct {
			Name  string
			Value vectorValue
		}
	}
}

type vectors struct {
	Random []struct {
		Seed    uint64 `json:",string"`
		Salt    uint64 `json:",string"`
		Next    []string
		Float   []float64
		BelowOf []int32 `json:"below_of"`
		Below   []int32
	}
	Frames    []vectorFrame
	BadFrames []vectorFrame `json:"bad_frames"`
}

func readVectors(t *testing.T) (v vectors) {
	err := json.Unmarshal(must(os.ReadFile("../testdata/vectors.json")), &v)
	if err != nil || len(v.Random) == 0 || len(v.Frames) == 0 || len(v.BadFrames) == 0 {
		t.Fatal("vectors are missing: ", err)
	}
	return v
}

func TestRandomVectors(t *testing.T) {
	kernel := bind(load(t), "draws").Kernel
	for _, v := range readVectors(t).Random {
		it := must(apply(t, kernel, 0, field("seed", record.NewScalar(v.Seed)), field("salt", record.NewScalar(v.Salt)),
			field("below_of", record.NewTensor(v.BelowOf, len(v.BelowOf)))))
		var next []string
		for _, n := range record.Elements[uint64](*it.Get("next")) {
			next = append(next, strconv.FormatUint(n, 10))
		}
		floats, below := record.Elements[float64](*it.Get("float")), record.Elements[int32](*it.Get("below"))
		if !slices.Equal(next, v.Next) || !slices.Equal(floats, v.Float) || !slices.Equal(below, v.Below) {
			t.Errorf("got %v %v %v, want %+v", next, floats, below, v)
		}
	}
}

func TestFrameVectors(t *testing.T) {
	kernel, all := bind(load(t), "recode").Kernel, readVectors(t)
	for _, v := range all.Frames {
		frame := must(hex.DecodeString(v.Frame))
		it := must(apply(t, kernel, 0, field("frame", record.NewBytes(frame))))
		var want strings.Builder
		for _, s := range v.Samples {
			fmt.Fprintln(&want, s.Key, s.Seed, s.Origin)
			for _, f := range s.Fields {
				fmt.Fprintf(&want, "%s %s", f.Name, f.Value)
			}
		}
		if got := string(it.Get("lines").Data); got != want.String() {
			t.Errorf("%s was read as\n%s\nwant\n%s", v.Name, got, &want)
		}
		if got := it.Get("table").Data; !bytes.Equal(got, frame[:binary.LittleEndian.Uint32(frame[12:])]) {
			t.Errorf("%s was written as %x", v.Name, got)
		}
	}
	for _, v := range all.BadFrames {
		_, err := apply(t, kernel, 0, field("frame", record.NewBytes(must(hex.DecodeString(v.Frame)))))
		if err == nil || !strings.Contains(err.Error(), "bad frame") {
			t.Errorf("%s gave %v", v.Name, err)
		}
	}
}
