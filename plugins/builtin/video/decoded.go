package video

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

// maxDecodedBytes bounds the planes of a file that the cache keeps.
const maxDecodedBytes = 1 << 30

// decoded is a recording whose frames are all in memory, as planes. Those take half the room of RGB.
type decoded struct {
	header
	times  []float64 // and then the end
	frames []byte
}

func (d *decoded) Len() int                  { return len(d.times) - 1 }
func (d *decoded) Time(n int) float64        { return d.times[n] }
func (d *decoded) End() float64              { return d.times[d.Len()] }
func (d *decoded) size() (width, height int) { return d.Layout.Width, d.Layout.Height }
func (d *decoded) orientation() int          { return d.Orientation }
func (d *decoded) close()                    {}

func (d *decoded) each(_ context.Context, numbers []int, use func(int, pixel.Planes) error) error {
	for _, n := range numbers {
		if err := use(n, d.frame(n)); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoded) frame(n int) pixel.Planes {
	p, rest := pixel.Planes{Layout: d.Layout}, d.frames[n*frameSize(d.Layout):]
	for i := range p.Data {
		size := planeSize(d.Layout, i)
		p.Data[i], rest = rest[:size], rest[size:]
	}
	return p
}

// planeSize is 0 for the chroma of a grey frame, which has no stride.
func planeSize(p pixel.Layout, i int) int {
	if i == 0 {
		return p.Strides[0] * p.Height
	}
	return p.Strides[i] * ((p.Height-1)>>p.ShiftY + 1)
}

func frameSize(p pixel.Layout) int { return planeSize(p, 0) + planeSize(p, 1) + planeSize(p, 2) }

// header is how a decoded value starts.
type header struct {
	Layout      pixel.Layout
	Orientation int
}

// value is the recording as a field, for the cache.
func (d *decoded) value() record.Value {
	head, _ := json.Marshal(d.header) // It holds only numbers.
	return record.NewList([]record.Value{record.NewBytes(head), record.NewTensor(d.times, len(d.times)), record.NewBytes(d.frames)})
}

// decodedFrom is the inverse of value. It trusts nothing, since a list may also come from the data.
func decodedFrom(v record.Value) (_ *decoded, ok bool) {
	if v.Kind != record.List || len(v.Items) != 3 || v.Items[1].DType != record.Float64 {
		return nil, false
	}
	d := &decoded{times: record.Elements[float64](v.Items[1]), frames: v.Items[2].Data}
	if json.Unmarshal(v.Items[0].Data, &d.header) != nil || d.Layout.Depth < 8 || d.Layout.Depth > 16 {
		return nil, false
	}
	return d, d.Len() > 0 && len(d.frames) == d.Len()*frameSize(d.Layout)
}

var errUnfit = errors.New("the frames cannot be kept")

// decodeAll fails if the frames take more than room, or differ in format.
func decodeAll(ctx context.Context, c *op.Chunk, from recording, room int64) (*decoded, error) {
	room = min(room, maxDecodedBytes)
	if width, height := from.size(); int64(from.Len())*int64(width*height)*3/2 > room {
		return nil, errUnfit
	}
	d := &decoded{header: header{Orientation: from.orientation()}}
	all := make([]int, from.Len())
	for n := range all {
		all[n], d.times = n, append(d.times, from.Time(n))
	}
	d.times = append(d.times, from.End())
	return d, from.each(ctx, all, func(n int, p pixel.Planes) error {
		if n == 0 {
			size := len(all) * frameSize(p.Layout)
			if int64(size) > room || c.Reserve(int64(size)) != nil {
				return errUnfit
			}
			d.Layout, d.frames = p.Layout, c.Alloc(size)
		}
		if p.Layout != d.Layout {
			return errUnfit
		}
		for i, plane := range d.frame(n).Data {
			copy(plane, p.Data[i])
		}
		return nil
	})
}
