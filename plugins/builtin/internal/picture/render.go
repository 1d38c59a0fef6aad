package picture

import (
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

const (
	// stripPixels is about how many pixels go through the edits at a time, so that they stay in the
	// nearest caches from one edit to the next.
	stripPixels = 3584
	cacheLine   = 64
)

// scratch is the memory that a Draft keeps from one image to the next, which keeps it in cache.
type scratch struct {
	region, narrow, strip []byte
	stored                []byte             // a region before it is transposed
	planes                []byte             // a strip before it is rounded
	regionAlloc           func(n int) []byte // borrows region; made once, as it escapes
	mapped                [2][]byte
	spare                 int // readable bytes after each buffer, for the resize
	loans                 []loan
	x, y                  pixel.Axis
	mapsBefore, mapsAfter [4]pixelMap
}

func (d *Draft) borrowView(kept *[]byte, f Format, width, height int) pixel.View {
	return pixel.Dense(f, width, height, d.borrow(kept, width*height*f.Size()))
}

// read returns a part of the source, in memory from alloc unless it is there already.
func (d *Draft) read(r Rect, alloc func(int) []byte) (pixel.View, error) {
	m := d.source
	switch {
	case d.encoded != nil:
		running := d.part
		d.part = d.decoder // An error, or a panic, is that step's.
		d.reserve(0)
		v, err := d.encoded.Decode(r, alloc)
		if err == nil {
			d.part = running
		}
		return v, err
	case m.Planar() && m.Channels > 1:
		m.Data = alloc(len(m.Data))
		pixel.Interleave(m.Data, d.source.Data, m.Format)
	}
	return m.view().Sub(r), nil
}

func (d *Draft) readRegion(r Rect) (pixel.View, error) {
	if d.regionAlloc == nil {
		d.regionAlloc = func(n int) []byte { return d.borrow(&d.region, n) }
	}
	return d.read(r, d.regionAlloc)
}

// render writes the result to dst.
func (d *Draft) render(dst []byte, planar bool) error {
	out := target{Image{d.form, dst}, planar && d.form.Channels > 1}
	if d.resized {
		return d.renderResized(out)
	}
	if d.encoded != nil && !d.edited() && !out.split {
		_, err := d.read(d.before.window, func(int) []byte { return dst })
		return err
	}
	src, err := d.readRegion(d.before.window)
	if err != nil {
		return err
	}
	for y, n := range strips(src.Width, src.Height) {
		if len(d.before.maps) == 0 && !out.split {
			pixel.Copy(out.view().Rows(y, n), d.before.rows(src, y, n), d.before.flipX, d.before.flipY)
		} else {
			d.store(out, y, &d.before, d.packed(src, y, n))
		}
	}
	return nil
}

// renderResized resizes rows and then columns, the order in which Pillow rounds and clips. The crop
// and flips after the resize only choose which outputs the two passes make.
func (d *Draft) renderResized(out target) error {
	in, keep := d.before.window, d.after.window
	d.x.Set(pixel.Resize{In: in.Width, Box: d.boxX, Out: d.width, From: keep.X, Count: keep.Width, Reverse: d.after.flipX, Filter: d.filter})
	d.y.Set(pixel.Resize{In: in.Height, Box: d.boxY, Out: d.height, From: keep.Y, Count: keep.Height, Reverse: d.after.flipY, Filter: d.filter, Vertical: true})
	narrow := pixel.View{Format: d.source.Format, Width: keep.Width, Height: d.y.Len}
	if n := len(d.before.maps); n > 0 {
		narrow.Format = d.before.maps[n-1].out
	}
	d.spare = d.x.Overread(narrow.Format)
	src, err := d.readRegion(d.before.within(Rect{X: d.x.First, Y: d.y.First, Width: d.x.Len, Height: d.y.Len}))
	if err != nil {
		return err
	}

	narrow.Stride = (narrow.RowSize() + pixel.Slack + cacheLine - 1) &^ (cacheLine - 1)
	narrow.Data = d.borrow(&d.narrow, narrow.Stride*narrow.Height)
	for y, n := range strips(src.Width, src.Height) {
		rows := src.Rows(y, n)
		if b := &d.before; b.flipX || b.flipY || len(b.maps) > 0 || rows.Spare() < d.spare {
			rows = d.mapAll(b.maps, d.copied(src, y, n))
		}
		pixel.Horizontal(narrow.Rows(y, n), rows, &d.x)
	}

	for y, n := range strips(keep.Width, keep.Height) {
		if len(d.after.maps) == 0 && !out.split {
			pixel.Vertical(out.view().Rows(y, n), narrow, &d.y, y, pixel.Later{})
			continue
		}
		rows := d.borrowView(&d.strip, narrow.Format, keep.Width, n)
		pixel.Vertical(rows, narrow, &d.y, y, out.later(y, n))
		d.store(out, y, &d.after, rows)
	}
	return nil
}

// strips yields the first row and the number of rows of each strip.
func strips(width, height int) func(yield func(y, n int) bool) {
	return func(yield func(y, n int) bool) {
		step := max(stripPixels/width, 1)
		for y := 0; y < height; y += step {
			if !yield(y, min(step, height-y)) {
				return
			}
		}
	}
}

// rows returns the rows of src that become rows y to y+n once they are flipped.
func (l *leg) rows(src pixel.View, y, n int) pixel.View {
	if l.flipY {
		y = src.Height - y - n
	}
	return src.Rows(y, n)
}

// copied returns rows y to y+n of the flipped source, dense and with spare bytes.
func (d *Draft) copied(src pixel.View, y, n int) pixel.View {
	rows := d.borrowView(&d.strip, src.Format, src.Width, n)
	pixel.Copy(rows, d.before.rows(src, y, n), d.before.flipX, d.before.flipY)
	return rows
}

// packed is copied where no spare bytes are needed, so that dense rows can stay where they are.
func (d *Draft) packed(src pixel.View, y, n int) pixel.View {
	if src.Stride == src.RowSize() && !d.before.flipX && !d.before.flipY {
		return src.Rows(y, n)
	}
	return d.copied(src, y, n)
}

func (d *Draft) mapAll(maps []pixelMap, rows pixel.View) pixel.View {
	for i := range maps {
		next := d.borrowView(&d.mapped[i%2], maps[i].out, rows.Width, rows.Height)
		maps[i].run(next.Bytes(), rows.Bytes())
		rows = next
	}
	return rows
}

// target is where a result goes.
type target struct {
	Image
	split bool // into several planes
}

// later returns where rows y to y+n go, if the result is three channels of floats.
func (t target) later(y, n int) pixel.Later {
	row := t.Width * t.DType.Size()
	switch {
	case t.DType != record.Float32 || t.Channels != 3:
		return pixel.Later{}
	case t.split:
		return pixel.Later{Data: t.Data[y*row:], Gap: t.Height * row}
	}
	return pixel.Later{Data: t.Data[3*y*row:], Gap: n * row}
}

// store applies the leg's maps to dense rows, and puts them in out from row y on. The last map
// writes there directly where it can.
func (d *Draft) store(out target, y int, l *leg, rows pixel.View) {
	last := len(l.maps) - 1
	if !out.split {
		l.maps[last].run(out.view().Rows(y, rows.Height).Bytes(), d.mapAll(l.maps[:last], rows).Bytes())
		return
	}
	dst, plane := out.Data[y*out.Width*out.DType.Size():], out.Width*out.Height
	if !isHalf(out.DType) {
		d.split(dst, plane, l.maps, rows)
		return
	}
	// The last map only rounds, which can wait until the strip is in planes.
	n := rows.Width * rows.Height
	planes := d.borrow(&d.planes, n*l.maps[last].in.Size())
	d.split(planes, n, l.maps[:last], rows)
	for c := range out.Channels {
		pixel.Round(dst[c*plane*out.DType.Size():], nth(planes, c, out.Channels), out.DType)
	}
}

// split applies maps to dense rows, and writes their channels to planes that start plane elements apart.
func (d *Draft) split(dst []byte, plane int, maps []pixelMap, rows pixel.View) {
	if m := lastToFloat(maps); m != nil {
		pixel.ToFloat(dst, d.mapAll(maps[:len(maps)-1], rows).Bytes(), m.in, m.norm, plane)
		return
	}
	rows = d.mapAll(maps, rows)
	pixel.Split(dst, rows.Bytes(), rows.Format, plane)
}
