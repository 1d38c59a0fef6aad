package preview

import (
	"bytes"
	"errors"
	"image/color"
	"image/png"
	"math"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/engine"
)

func sample(fields map[string]record.Value) record.Sample {
	var s record.Sample
	for name, v := range fields {
		s.Set(name, v)
	}
	return s
}

func withRole(role record.Role, v record.Value) record.Value {
	v.Role = role
	return v
}

func TestTextShowsWhatEachStepChanged(t *testing.T) {
	id, half := record.NewScalar[int64](1<<53+1), record.NewTensor([]uint16{0xc100, 0x7c00}, 2)
	half.DType = record.Float16
	read := sample(map[string]record.Value{"id": id, "text": record.NewString("a\n\x1b[2J")})
	split := sample(map[string]record.Value{"id": id, "half": half})
	got := Text([]engine.Trace{{Key: "a\tb", Steps: []core.TraceStep{
		{ID: "source", Samples: []record.Sample{read}},
		{ID: "keep", Samples: []record.Sample{read}},
		{ID: "encode", Samples: []record.Sample{split}},
		{ID: "twice", Samples: []record.Sample{sample(map[string]record.Value{"id": id}), sample(map[string]record.Value{"none": {}})}},
		{ID: "drop"},
		{ID: "fail", Err: errors.New("one\ntwo")},
	}}})
	want := `"a\tb"
  source  id: i64 9007199254740993
          text: "a\n\x1b[2J"
  keep    unchanged
  encode  half: f16[2] [-2.5 +Inf]
          text: removed
  twice   [0] id: i64 9007199254740993
          [1] none: null
  drop    dropped
  fail    failed: one
          two
`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestSheetDrawsBoxesMasksAndOddImages(t *testing.T) {
	step := func(fields map[string]record.Value) core.TraceStep {
		return core.TraceStep{Samples: []record.Sample{sample(fields)}}
	}
	nan := float32(math.NaN())
	traces := []engine.Trace{{Steps: []core.TraceStep{
		step(map[string]record.Value{
			"image": withRole(record.Image, record.NewTensor(bytes.Repeat([]byte{9, 8, 7}, 16), 4, 4, 3)),
			"mask":  withRole(record.Mask, record.NewTensor([]uint8{0, 1}, 1, 2)),
			"boxes": withRole(record.Boxes, record.NewTensor([]float32{1, 1, 3, 3, nan, -1e30, 1e30, nan}, 2, 4)),
		}),
		step(map[string]record.Value{"image": withRole(record.Planar, record.NewTensor([]float32{-2, 2, nan}, 1, 1, 3))}),
		step(map[string]record.Value{"image": record.NewTensor(make([]uint8, 10_000*3), 10_000, 1, 3)}),
	}}}
	var file bytes.Buffer
	if err := WriteSheet(&file, traces); err != nil {
		t.Fatal(err)
	}
	sheet, err := png.Decode(&file)
	if err != nil {
		t.Fatal(err)
	}
	black := color.RGBA{A: 255}
	for _, c := range []struct {
		what              string
		column, row, x, y int
		want              color.RGBA
	}{
		{"inside the box", 0, 0, 112, 112, color.RGBA{9, 8, 7, 255}},
		{"the box's edge", 0, 0, 56, 112, boxInk.C.(color.RGBA)},
		{"mask id 0", 0, 1, 20, 20, black},
		{"mask id 1", 0, 1, 200, 20, color.RGBA{151, 97, 211, 255}},
		{"the least float", 1, 0, 20, 20, black},
		{"the greatest float", 1, 0, 112, 20, color.RGBA{255, 255, 255, 255}},
		{"an image one pixel wide", 2, 0, 0, 100, black},
	} {
		if got := sheet.At(gap+c.column*cellWidth+c.x, gap+2*lineHeight+c.row*cellHeight+c.y); got != c.want {
			t.Errorf("%s is %v, want %v", c.what, got, c.want)
		}
	}
}

func TestTextShowsAStructsMembers(t *testing.T) {
	message := record.NewStruct(record.Field{Name: "role", Value: record.NewString("user")}, record.Field{Name: "name"})
	if got, want := describe(record.NewList([]record.Value{message})), `list of 1, first {role: "user", name: null}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTextSpellsTheRunsWithLoss(t *testing.T) {
	spell := func(ids []int64) (text string) {
		for _, id := range ids {
			text += []string{"Q\n", "A", strings.Repeat("x", 200)}[id]
		}
		return text
	}
	chat := []record.Sample{sample(map[string]record.Value{
		"tokens": withRole(record.Tokens, record.NewTensor([]int64{0, 1, 1, 0, 2}, 5)),
		"labels": record.NewTensor([]int64{-100, 1, 1, -100, -100}, 5),
	})}
	got := Text([]engine.Trace{{Key: "0", Steps: []core.TraceStep{
		{ID: "chat", Samples: chat, Spell: spell},
		{ID: "keep", Samples: chat, Spell: spell},
	}}})
	want := `
        2 of 5 tokens carry loss:
        no loss  "Q\n"
           loss  "AA"
        no loss  "Q\n` + strings.Repeat("x", 78) + `" ... "` + strings.Repeat("x", 80) + `"
  keep  unchanged
`
	if !strings.HasSuffix(got, want) {
		t.Errorf("got\n%s\nwant it to end in%s", got, want)
	}
}
