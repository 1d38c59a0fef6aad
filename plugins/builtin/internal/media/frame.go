package media

import "github.com/cedar-engine/cedar-engine/internal/ffmpeg"

// Frame is a decoded picture, before rotation.
type Frame struct {
	Width, Height int
	// Planes are Y, U and V, or R, G and B if the Matrix is RGB. A gray frame has only the first. Their rows are
	// tight, and each has 64 readable bytes of capacity past its end.
	Planes  [3][]byte
	Strides [3]int // in bytes
	// Depth is the bits of a sample. Over 8, those are the low bits of a little-endian uint16.
	Depth int
	// ShiftX and ShiftY are the logarithms of the chroma planes' subsampling. Their sizes round up.
	ShiftX, ShiftY int
	Matrix         Matrix
	FullRange      bool
	Siting         Siting
	// Transfer and Primaries are numbered as in ITU-T H.273.
	Transfer, Primaries int
}

// Matrix says how the planes give colours. It is numbered as in ITU-T H.273.
type Matrix int

// The usual matrices.
const (
	RGB         Matrix = 0
	BT709       Matrix = 1
	Unspecified Matrix = 2
	FCC         Matrix = 4
	BT470BG     Matrix = 5
	BT601       Matrix = 6
	SMPTE240M   Matrix = 7
	YCgCo       Matrix = 8
	BT2020      Matrix = 9
	BT2020CL    Matrix = 10
)

// Siting is where a chroma sample lies among the luma samples that share it.
type Siting int

// The sitings.
const (
	SitingUnspecified Siting = iota
	Left
	Center
	TopLeft
	Top
	BottomLeft
	Bottom
)

func frameOf(f *ffmpeg.Frame) Frame {
	return Frame{
		Width: f.Width, Height: f.Height, Planes: f.Planes, Strides: f.Strides, Depth: f.Depth, ShiftX: f.ShiftX, ShiftY: f.ShiftY,
		Matrix: Matrix(f.Matrix), FullRange: f.FullRange, Siting: Siting(f.Siting), Transfer: f.Transfer, Primaries: f.Primaries,
	}
}
