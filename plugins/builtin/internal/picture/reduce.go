package picture

import (
	"math/bits"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

// This file carries out image.decode's parameter draft. Crops, flips and targets stay in the pixels of the
// whole image, so that only the values which the resize reads are different.

// reducible is an Encoded that can be decoded at a half, a quarter or an eighth of its size, rounded up.
type reducible interface {
	Reduce(halvings int)
}

const mostHalvings = 3

// Postpone leaves the file that has just been loaded encoded until its resize, if the plan has found one.
func (d *Draft) Postpone() {
	d.chunk.DraftableBytes += int64(d.form.Width * d.form.Height * d.form.Size())
	d.postponed = d.part.drafted
}

// reduce makes the source as small as a resize to the given size allows, by Pillow's rule. It reports whether it did.
func (d *Draft) reduce(width, height int) bool {
	window := d.before.window
	halvings := min(bits.Len(uint(min(window.Width/width, window.Height/height)))-1, mostHalvings)
	stored := d.encoded
	if turned, ok := stored.(*transposition); ok {
		stored = turned.stored
	}
	file, ok := stored.(reducible)
	if !ok || halvings < 1 {
		return false
	}
	file.Reduce(halvings)
	d.source.Width, d.boxX = reduced(d.source.Width, window.X, window.Width, halvings, d.before.flipX)
	d.source.Height, d.boxY = reduced(d.source.Height, window.Y, window.Height, halvings, d.before.flipY)
	d.before.window = Rect{Width: d.source.Width, Height: d.source.Height}
	return true
}

// reduced returns the size of an axis after some halvings, and where a part of it then lies once it is flipped.
func reduced(size, start, length, halvings int, flip bool) (int, pixel.Box) {
	size = (size-1)>>halvings + 1
	if flip {
		start = size<<halvings - start - length
	}
	unit := float64(int(1) << halvings)
	return size, pixel.Box{Start: float64(start) / unit, Length: float64(length) / unit}
}

// postponedFile is the value of an image that is still encoded when a kernel ends: a list of the file, the id
// of the step that decodes, and the edits so far. It survives a cache or a remote worker as any value does.
func (d *Draft) postponedFile() record.Value {
	_, turned := d.encoded.(*transposition)
	b := &d.before
	edits := d.chunk.Tensor(record.Int64, record.NoRole, record.Dims(8))
	for i, x := range [...]int{b.window.X, b.window.Y, b.window.Width, b.window.Height, d.form.Channels, bit(turned), bit(b.flipX), bit(b.flipY)} {
		record.Elements[int64](edits)[i] = int64(x)
	}
	file := record.Value{Kind: record.Bytes, Data: d.bytes, Shared: d.bytesShared}
	return record.Value{Kind: record.List, Items: []record.Value{file, record.NewString(d.decoder.id), edits}}
}

// postponedWindow returns the part of its image that a value from postponedFile keeps.
func postponedWindow(v record.Value) (_ Rect, ok bool) {
	if v.Kind != record.List || len(v.Items) != 3 || v.Items[0].Kind != record.Bytes || v.Items[2].DType != record.Int64 || v.Items[2].Shape != record.Dims(8) {
		return Rect{}, false
	}
	e := record.Elements[int64](v.Items[2])
	return Rect{X: int(e[0]), Y: int(e[1]), Width: int(e[2]), Height: int(e[3])}, true
}

// reopen takes up a value from postponedFile.
func (d *Draft) reopen(v record.Value, window Rect) error {
	e := record.Elements[int64](v.Items[2])
	d.bytes, d.bytesShared = v.Items[0].Data, v.Items[0].Shared
	if err := d.part.Reopen(d, int(e[4])); err != nil {
		return err
	}
	if e[5] != 0 {
		d.transposeSource()
	}
	d.before.window, d.before.flipX, d.before.flipY = window, e[6] != 0, e[7] != 0
	d.form.Width, d.form.Height = window.Width, window.Height
	d.decoder, d.postponed = &part{id: string(v.Items[1].Data)}, true
	return nil
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}
