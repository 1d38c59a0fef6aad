// Package pixel has the inner loops of the image operators.
//
// Each loop is written in plain Go, and most also in C with vectors, whose kind is picked at run time. All
// give the same bits: the Go twin is the definition and the test oracle.
package pixel

import "github.com/cedar-engine/cedar-engine/core/record"

// MaxChannels is the largest number of channels that an image can have.
const MaxChannels = 4

// Format says what one pixel is made of.
type Format struct {
	DType    record.DType // Uint8 or Float32
	Channels int
}

// Size is the number of bytes in one pixel.
func (f Format) Size() int { return f.Channels * f.DType.Size() }

// Rect is a rectangle of pixels.
type Rect struct{ X, Y, Width, Height int }

// View is rows of interleaved pixels, which start Stride bytes apart.
type View struct {
	Format
	Width, Height, Stride int
	Data                  []byte
}

// Dense views data as rows with no gaps between them.
func Dense(f Format, width, height int, data []byte) View {
	return View{f, width, height, width * f.Size(), data}
}

// RowSize is the number of bytes that one row's pixels take.
func (v View) RowSize() int { return v.Width * v.Size() }

// Row returns the pixels of row y.
func (v View) Row(y int) []byte { return v.Data[y*v.Stride:][:v.RowSize()] }

// Sub views a part of v.
func (v View) Sub(r Rect) View {
	return View{v.Format, r.Width, r.Height, v.Stride, v.Data[r.Y*v.Stride+r.X*v.Size():]}
}

// Rows views n rows, from row y on.
func (v View) Rows(y, n int) View { return v.Sub(Rect{0, y, v.Width, n}) }

// Bytes returns everything from the first pixel to the last.
func (v View) Bytes() []byte { return v.Data[:(v.Height-1)*v.Stride+v.RowSize()] }

// Spare is the number of bytes that can be read past the last pixel.
func (v View) Spare() int { return cap(v.Data) - len(v.Bytes()) }

func floats(data []byte) []float32 { return record.Elements[float32](record.Value{Data: data}) }
