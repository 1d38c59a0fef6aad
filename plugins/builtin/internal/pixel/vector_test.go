//go:build cgo && (amd64 || arm64)

package pixel

import (
	"bytes"
	"math"
	"os"
	"slices"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/lanes"
)

// anyView has NaNs, or 255s, in the gaps between its rows and in the spare bytes after them.
func anyView(rng *op.Rand, f Format, width, height, spare int) View {
	v := Dense(f, width, height, nil)
	v.Stride += 4 * rng.Below(3)
	v.Data = record.NewAligned((height-1)*v.Stride + v.RowSize() + spare)
	copy(v.Data, bytes.Repeat([]byte{255}, len(v.Data)))
	for y := range height {
		for i := range width * f.Channels {
			if f.DType == record.Uint8 {
				v.Row(y)[i] = byte(min(max(rng.Below(400)-72, 0), 255))
			} else {
				floats(v.Row(y))[i] = float32(rng.Uniform(-2, 2))
			}
		}
	}
	return v
}

var beforeGuard = sync.OnceValues(func() ([]byte, error) {
	const size = 1 << 20
	memory, err := unix.Mmap(-1, 0, size+os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	return memory[:size:size], unix.Mprotect(memory[size:], unix.PROT_NONE)
})

// guarded moves v to where a read past its end faults. Each call reuses the memory.
func guarded(t *testing.T, v View) View {
	t.Helper()
	memory, err := beforeGuard()
	if err != nil {
		t.Fatal(err)
	}
	v.Data = append(memory[len(memory)-len(v.Data):][:0], v.Data...)
	return v
}

// checkTwins runs a loop with each set of instructions that the CPU offers and in plain Go, on many inputs. The loop returns its output.
func checkTwins(t *testing.T, loop func(rng *op.Rand, f Format, width, height int) View) {
	t.Helper()
	t.Logf("the widest instructions are %q", lanes.InUse)
	for seed := range uint64(1200) {
		results := map[lanes.Set]View{}
		for set := range lanes.Each() {
			rng := op.NewRand(seed, 0)
			f := Format{[]record.DType{record.Uint8, record.Float32}[rng.Below(2)], []int{1, 2, 3, 3, 4}[rng.Below(5)]}
			results[set] = loop(&rng, f, 1+rng.Below(90), 1+rng.Below(12))
		}
		for set, result := range results {
			for y := range result.Height {
				if got, want := result.Row(y), results[lanes.None].Row(y); !bytes.Equal(got, want) {
					t.Fatalf("seed %d, %+v, row %d:\n%s %v\nGo %v", seed, result.Format, y, set, got, want)
				}
			}
		}
	}
}

func anyAxis(rng *op.Rand, in, out int, vertical bool) (a Axis, outputs int) {
	r := Resize{In: in, Out: out, From: rng.Below(out), Reverse: rng.Chance(0.5), Filter: Filter(rng.Below(6)), Vertical: vertical}
	r.Count = 1 + rng.Below(out-r.From)
	a.Set(r)
	return a, r.Count
}

func blank(f Format, width, height int) View {
	return Dense(f, width, height, record.NewAligned(width*height*f.Size()))
}

func TestHorizontalTwins(t *testing.T) {
	checkTwins(t, func(rng *op.Rand, f Format, width, height int) View {
		a, n := anyAxis(rng, width, 1+rng.Below(90), false)
		dst := Dense(f, n, height, nil)
		dst.Stride += 2 * Slack
		dst.Data = record.NewAligned(height * dst.Stride)
		Horizontal(dst, guarded(t, anyView(rng, f, a.Len, height, a.Overread(f))), &a)
		for row := range slices.Chunk(dst.Data, dst.Stride) {
			if slices.Max(row[dst.RowSize()+Slack:]) != 0 {
				t.Fatalf("%q wrote past the slack of %+v", lanes.InUse, f)
			}
		}
		return dst
	})
}

func TestVerticalTwins(t *testing.T) {
	checkTwins(t, func(rng *op.Rand, f Format, width, height int) View {
		a, n := anyAxis(rng, 1+rng.Below(30), height, true)
		from := rng.Below(n)
		dst := blank(f, width, n-from)
		Vertical(dst, guarded(t, anyView(rng, f, width, a.Len, 0)), &a, from, []Later{{}, {Data: dst.Data, Gap: 64}}[rng.Below(2)])
		return dst
	})
}

func TestToFloatTwins(t *testing.T) {
	checkTwins(t, func(rng *op.Rand, f Format, width, _ int) View {
		norms := []*Norm{nil, {Mean: [4]float32{0.485, 0.456, 0.406, 0.5}, Std: [4]float32{0.229, 0.224, 0.225, 3}}}
		dst := blank(Format{record.Float32, f.Channels}, width+3, 1)
		ToFloat(dst.Data, anyView(rng, f, width, 1, 0).Bytes(), f, norms[rng.Below(2)], rng.Below(2)*dst.Width)
		return dst
	})
}

func TestToFloatDividesEveryByteExactly(t *testing.T) {
	src, dst := make([]byte, 264), record.NewAligned(4*264)
	for i := range src {
		src[i] = byte(i)
	}
	ToFloat(dst, src, Format{record.Uint8, 1}, nil, 0)
	for i, got := range floats(dst) {
		if want := float32(src[i]) / 255; math.Float32bits(got) != math.Float32bits(want) {
			t.Errorf("%d became %v, want %v", src[i], got, want)
		}
	}
}

func TestSplitTwins(t *testing.T) {
	checkTwins(t, func(rng *op.Rand, f Format, width, _ int) View {
		dst := blank(f, width+3, 1)
		Split(dst.Data, anyView(rng, f, width, 1, 0).Bytes(), f, dst.Width)
		return dst
	})
}

func TestGrayTwins(t *testing.T) {
	checkTwins(t, func(rng *op.Rand, f Format, width, _ int) View {
		dst := blank(Format{f.DType, 1 + 2*rng.Below(2)}, width, 1)
		Gray(dst.Data, anyView(rng, f, width, 1, 0).Bytes(), f, dst.Channels)
		return dst
	})
}

func TestCopyTwins(t *testing.T) {
	checkTwins(t, func(rng *op.Rand, f Format, width, height int) View {
		dst := blank(f, width, height)
		Copy(dst, anyView(rng, f, width, height, 0), true, rng.Chance(0.5))
		return dst
	})
}

func TestWarpTwins(t *testing.T) {
	checkTwins(t, func(rng *op.Rand, f Format, width, height int) View {
		w := Warp{Filter: Filter(rng.Below(2)), Fill: []float64{77.5}[:rng.Below(2)]}
		if w.Pillow = f.DType == record.Uint8 && rng.Chance(0.7); w.Pillow {
			w.Filter = Filter(rng.Below(3))
		}
		// Shears, shifts and whole positions have paths of their own.
		w.Matrix = Affine(1, 0, 0, 0, 1, 0)
		for i, spread := range []float64{1, 1, 9, 0.2, 1, 3, 0.03, 0.1} {
			if rng.Chance(0.4) {
				w.Matrix[i] += rng.Uniform(-spread, spread)
			}
		}
		dst := blank(f, 1+rng.Below(90), 1+rng.Below(12))
		w.Apply(dst, anyView(rng, f, width, height, 0))
		return dst
	})
}

// The vector run makes a part of the result, and the plain run cuts that from the whole.
func TestPartsOfWarps(t *testing.T) {
	checkTwins(t, func(rng *op.Rand, f Format, width, height int) View {
		w := Warp{Filter: Filter(rng.Below(2)), Fill: []float64{77.5}[:rng.Below(2)], Pillow: f.DType == record.Uint8 && rng.Chance(0.3)}
		height += rng.Below(40)
		degrees := []float64{0, 90, 180, 45, rng.Uniform(-1, 1), rng.Uniform(0, 360)}[rng.Below(6)]
		w.Matrix, _, _ = Rotation(degrees, width, height, nil, false)
		for i, spread := range []float64{0.9, 0.2, 9, 0.2, 0.9, 3, 0.01} {
			if rng.Chance(0.2) {
				w.Matrix[i] += rng.Uniform(-spread, spread)
			}
		}
		r := Rect{rng.Below(9), rng.Below(9), 1 + rng.Below(2*width), 1 + rng.Below(height)}
		src, whole := anyView(rng, f, width, height, 0), blank(f, r.X+r.Width+3, r.Y+r.Height+3)
		if lanes.InUse != lanes.None {
			w.ApplyPart(whole.Sub(r), src, r.X, r.Y, whole.Width, whole.Height)
		} else {
			w.Apply(whole, src)
		}
		return whole.Sub(r)
	})
}

func TestRoundTwins(t *testing.T) {
	checkTwins(t, func(rng *op.Rand, _ Format, width, _ int) View {
		src := record.NewAligned(4 * width)
		for i := range floats(src) {
			// Clearing the last bits makes ties, and setting the exponent infinities and NaNs.
			bits := uint32(rng.Uint64())&^(1<<rng.Below(24)-1) | []uint32{0, 0, 0x38000000, 0x7f800000}[rng.Below(4)]
			floats(src)[i] = math.Float32frombits(bits)
		}
		dst := blank(Format{[]record.DType{record.Float16, record.BFloat16}[rng.Below(2)], 1}, width, 1)
		Round(dst.Data, src, dst.DType)
		return dst
	})
}

func TestPlanesTwins(t *testing.T) {
	checkTwins(t, func(rng *op.Rand, _ Format, width, height int) View {
		r := Rect{rng.Below(5), rng.Below(5), width, height + 70*rng.Below(2)}
		p := Planes{Layout: Layout{
			Width: r.X + r.Width + rng.Below(3), Height: r.Y + r.Height + rng.Below(3),
			Depth: []int{8, 8, 10, 12, 16}[rng.Below(5)], ShiftX: []int{0, 1, 1, 2}[rng.Below(4)], ShiftY: rng.Below(2),
		}}
		p.Color = NewColor([3][3]float64{{1, 0, 1.4746}, {1, -0.16455, -0.57135}, {1, 1.8814, 0}}, true, rng.Chance(0.5), p.Depth)
		for i := range p.Data {
			columns, rows := p.Width, p.Height
			if i > 0 {
				columns, rows = (columns-1)>>p.ShiftX+1, (rows-1)>>p.ShiftY+1
			}
			plane := anyView(rng, Format{record.Uint8, 1}, columns*((p.Depth+7)/8), rows, 0)
			p.Data[i], p.Strides[i] = plane.Data, plane.Stride
		}
		rgb := Format{record.Uint8, 3}
		if lanes.InUse != lanes.None {
			dst := anyView(rng, rgb, r.Width, r.Height, 0)
			p.ToRGB(dst, r)
			return dst
		}
		whole := anyView(rng, rgb, p.Width, p.Height, 0)
		p.ToRGB(whole, Rect{0, 0, p.Width, p.Height})
		return whole.Sub(r)
	})
}
