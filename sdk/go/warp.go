package cedar

import (
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Size is the size of an image.
type Size struct{ Width, Height int }

// Matrix is a 3 x 3 matrix, row by row.
type Matrix [3][3]float64

// Warping says how the engine is to move an image, with its masks, boxes and keypoints.
//
// Positions count pixels from the top left corner, with y downwards, so the first pixel's centre is (0.5, 0.5).
// Each method adds a move after those so far.
type Warping struct {
	// Matrix takes (x, y, 1) in the old image to a multiple of (x, y, 1) in the new one.
	Matrix Matrix
	// Size is that of the new image.
	Size
}

// Warp makes an operator that moves an image and its targets, and sees no pixels. F gets the Warping that leaves
// the image as it is, and so has its Size. Of the options, Doc, Deterministic and Cost apply.
func Warp[P any](name string, f func(w *Warping, params *P, rng *Rand) error, options Options) Operator {
	o := Map(name, func(data *Value, params *P, rng *Rand) error {
		sides := record.Elements[int64](*data)
		w := Warping{affine(1, 0, 0, 0, 1, 0), Size{int(sides[0]), int(sides[1])}}
		err := f(&w, params, rng)
		numbers := slices.Concat(w.Matrix[0][:], w.Matrix[1][:], w.Matrix[2][:], []float64{float64(w.Width), float64(w.Height)})
		*data = record.NewTensor(numbers, len(numbers))
		return err
	}, Options{Doc: options.Doc, Field: "image", Deterministic: options.Deterministic, Cost: options.Cost})
	size, result := op.WarpPorts()
	o.spec.Warp, o.spec.Reads, o.spec.Writes = true, []op.Port{size}, []op.Port{result}
	return o
}

func affine(a, b, c, d, e, f float64) Matrix { return Matrix{{a, b, c}, {d, e, f}, {0, 0, 1}} }

// Then moves by any matrix, such as one with a perspective.
func (w *Warping) Then(m Matrix) *Warping {
	old := w.Matrix
	for i, row := range m {
		for j := range row {
			// The conversions forbid a fused multiply-add, so that all machines get the same bits.
			w.Matrix[i][j] = float64(row[0]*old[0][j]) + float64(row[1]*old[1][j]) + float64(row[2]*old[2][j])
		}
	}
	return w
}

// Translate shifts to the right and down.
func (w *Warping) Translate(x, y float64) *Warping { return w.Then(affine(1, 0, x, 0, 1, y)) }

// Rotate turns anticlockwise about the centre.
func (w *Warping) Rotate(degrees float64) *Warping {
	sin, cos := math.Sincos(degrees * (math.Pi / 180))
	return w.aboutCentre(cos, sin, -sin, cos)
}

// Scale zooms about the centre. A negative factor mirrors.
func (w *Warping) Scale(x, y float64) *Warping { return w.aboutCentre(x, 0, 0, y) }

// Shear shifts each row by x times its distance below the centre, and each column down by y times its distance to the right of it.
func (w *Warping) Shear(x, y float64) *Warping { return w.aboutCentre(1, x, y, 1) }

// Resize stretches the image to a new size.
func (w *Warping) Resize(width, height int) *Warping {
	return w.Then(affine(float64(width)/float64(w.Width), 0, 0, 0, float64(height)/float64(w.Height), 0)).Crop(0, 0, width, height)
}

// Crop keeps the rectangle whose top left is (x, y). It may reach outside the image.
func (w *Warping) Crop(x, y float64, width, height int) *Warping {
	w.Size = Size{width, height}
	return w.Translate(-x, -y)
}

func (w *Warping) aboutCentre(a, b, c, d float64) *Warping {
	x, y := float64(w.Width)/2, float64(w.Height)/2
	return w.Translate(-x, -y).Then(affine(a, b, 0, c, d, 0)).Translate(x, y)
}
