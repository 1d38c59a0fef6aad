package picture

import (
	"slices"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// moveAnyKeypoints reports false if v does not have the type of keypoints.
func moveAnyKeypoints(v record.Value, m motion, before follower) bool {
	rank := v.Shape.Rank()
	if rank == 0 {
		return false
	}
	width := v.Shape.Dim(rank - 1)
	switch {
	case width != 2 && width != 3:
		return false
	case v.DType == record.Float32:
		moveKeypoints(record.Elements[float32](v), width, m, before)
	case v.DType == record.Float64:
		moveKeypoints(record.Elements[float64](v), width, m, before)
	case v.DType == record.Int32:
		moveKeypoints(record.Elements[int32](v), width, m, before)
	case v.DType == record.Int64:
		moveKeypoints(record.Elements[int64](v), width, m, before)
	default:
		return false
	}
	return true
}

func moveKeypoints[T float32 | float64 | int32 | int64](points []T, width int, m motion, before follower) {
	for p := range slices.Chunk(points, width) {
		if m.transpose {
			p[0], p[1] = p[1], p[0]
			continue
		}
		x, y := m.x.point(float64(p[0]), before.width), m.y.point(float64(p[1]), before.height)
		if m.warp != nil {
			x, y = m.warp.point(float64(p[0]), float64(p[1]))
		}
		p[0], p[1] = T(x), T(y)
		inside := x >= 0 && y >= 0 && x < float64(m.x.size) && y < float64(m.y.size)
		if width == 3 && m.clamp && !inside {
			p[2] = 0
		}
	}
}

// point moves a coordinate along an axis that had n pixels. As in torchvision it counts pixels, where
// a box's sides count the lines between them.
func (l line) point(at float64, n int) float64 {
	switch {
	case l.scale:
		return at * l.ratio(n)
	case l.flip:
		return float64(l.size-1) - at
	}
	return at - float64(l.offset)
}

// mirrors reports whether the motion turns left hands into right hands. Either flip does, and both together do not.
func (m motion) mirrors(width, height int) bool {
	if m.warp != nil {
		return m.warp.forward.Mirrors(float64(width)/2, float64(height)/2)
	}
	return m.transpose != (m.x.flip != m.y.flip)
}
