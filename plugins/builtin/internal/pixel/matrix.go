package pixel

import (
	"math"
	"strconv"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/portable"
)

// Matrix is a 3 x 3 matrix, row by row, that takes one position to another. Positions count from the
// image's top left corner, so a pixel's centre lies at a half.
type Matrix [9]float64

// Affine takes (x, y) to (a*x + b*y + c, d*x + e*y + f).
func Affine(a, b, c, d, e, f float64) Matrix { return Matrix{a, b, c, d, e, f, 0, 0, 1} }

func (m Matrix) affine() bool { return m[6] == 0 && m[7] == 0 && m[8] == 1 }

// Project returns where a position goes. The sign of depth says on which side of the horizon it lies.
func (m Matrix) Project(x, y float64) (toX, toY, depth float64) {
	row := func(i int) float64 { return float64(m[i]*x) + float64(m[i+1]*y) + m[i+2] }
	depth = row(6)
	return row(0) / depth, row(3) / depth, depth
}

// Inverse reports false if m has none.
func (m Matrix) Inverse() (Matrix, bool) {
	minor := func(a, b, c, d int) float64 { return float64(m[a]*m[b]) - float64(m[c]*m[d]) }
	inverse := Matrix{
		minor(4, 8, 5, 7), minor(2, 7, 1, 8), minor(1, 5, 2, 4),
		minor(5, 6, 3, 8), minor(0, 8, 2, 6), minor(2, 3, 0, 5),
		minor(3, 7, 4, 6), minor(1, 6, 0, 7), minor(0, 4, 1, 3),
	}
	determinant := float64(m[0]*inverse[0]) + float64(m[1]*inverse[3]) + float64(m[2]*inverse[6])
	for i := range inverse {
		inverse[i] /= determinant
		if math.IsNaN(inverse[i]) || math.IsInf(inverse[i], 0) {
			return inverse, false
		}
	}
	return inverse, true
}

// determinant also returns the size of the products that it is the sum of.
func (m Matrix) determinant() (sum, size float64) {
	for i := range 3 {
		plus, minus := float64(m[i]*m[3+(i+1)%3]*m[6+(i+2)%3]), float64(m[i]*m[3+(i+2)%3]*m[6+(i+1)%3])
		sum, size = sum+plus-minus, size+math.Abs(plus)+math.Abs(minus)
	}
	return sum, size
}

// Singular reports whether m has no inverse, or has one only by an error of rounding.
func (m Matrix) Singular() bool {
	sum, size := m.determinant()
	return math.Abs(sum) <= 1e-12*size
}

// Mirrors reports whether m shows the image from behind, around a position.
func (m Matrix) Mirrors(x, y float64) bool {
	sum, _ := m.determinant()
	_, _, depth := m.Project(x, y)
	return (sum < 0) != (depth < 0)
}

// Pinned returns the affine matrix m, shifted so that it takes (x, y) to (toX, toY).
func (m Matrix) Pinned(x, y, toX, toY float64) Matrix {
	m[2], m[5] = 0, 0
	m[2], m[5], _ = m.Project(-x, -y)
	m[2], m[5] = m[2]+toX, m[5]+toY
	return m
}

// Rotation returns the matrix and the size of a warp that turns an image anticlockwise. center is x and
// y, or empty for the middle. With expand, the result is large enough for an image that turns about its middle.
func Rotation(degrees float64, width, height int, center []float64, expand bool) (m Matrix, newWidth, newHeight int) {
	if degrees = math.Mod(degrees, 360); degrees < 0 {
		degrees += 360
	}
	// At angles such as 45 degrees, many positions fall on a pixel, and the last bit decides a level.
	sin, cos := portable.NearestSincos(-degrees * (math.Pi / 180))
	sin, cos = inFifteenDecimals(sin), inFifteenDecimals(cos)
	w, h := float64(width), float64(height)
	x, y := w/2, h/2
	if len(center) == 2 {
		x, y = center[0], center[1]
	}
	m = Affine(cos, sin, 0, -sin, cos, 0).Pinned(x, y, x, y)
	if !expand {
		return m, width, height
	}
	newWidth, newHeight = height, width
	if cos != 0 || len(center) == 2 {
		left, top, right, bottom := m.Bounds(0, 0, w, h)
		newWidth, newHeight = int(math.Ceil(right)-math.Floor(left)), int(math.Ceil(bottom)-math.Floor(top))
	}
	m[2], m[5], _ = m.Project(float64(width-newWidth)/2, float64(height-newHeight)/2)
	return m, newWidth, newHeight
}

// inFifteenDecimals rounds as Pillow does, which makes right angles exact.
func inFifteenDecimals(x float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'f', 15, 64), 64)
	return rounded
}

// Bounds returns the smallest box around where a box goes. One that crosses the horizon has no limits.
func (m Matrix) Bounds(x1, y1, x2, y2 float64) (left, top, right, bottom float64) {
	inf := math.Inf(1)
	left, top, right, bottom = inf, inf, -inf, -inf
	_, _, side := m.Project(x1, y1)
	for _, corner := range [][2]float64{{x1, y1}, {x2, y1}, {x2, y2}, {x1, y2}} {
		x, y, depth := m.Project(corner[0], corner[1])
		if depth*side <= 0 {
			return -inf, -inf, inf, inf
		}
		left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
	}
	return left, top, right, bottom
}
