package profile

import (
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// Price is what it costs, in nanoseconds, to get samples across a boundary and back.
type Price struct{ PerCall, PerByte float64 }

// Crossing is the price of running a step in a place.
func Crossing(place op.Place) Price {
	switch place {
	case op.Wasm:
		return Price{PerCall: 1e3, PerByte: 0.1}
	case op.Subprocess:
		return Price{PerCall: 150e3, PerByte: 0.2}
	default:
		return Price{}
	}
}

// ReadNanos is the CPU time that a read is taken to cost. Any more is waiting for storage.
const ReadNanos = 250e3

// Point is the state of affairs after the source or a step, for each sample that the source gives.
type Point struct {
	Step string
	// Nanos is the step's own time, and Total that of the source and all steps up to here.
	Nanos, Total float64
	// Fused is as FusedNanos in a plan.Measure.
	Fused float64
	Bytes float64
}

// Points follows samples from the source through the plan's steps, weighing each by the share that reaches it.
func Points(p *plan.Plan, profile plan.Profile) []Point {
	source := profile[op.SourceStep]
	work := source.Nanos
	if !p.Source.Info.Computes {
		work = min(work, ReadNanos)
	}
	points := []Point{{Step: op.SourceStep, Nanos: work, Total: work, Bytes: source.SampleBytes}}
	reach := 1.0
	for _, n := range p.Steps {
		m, measured := profile[n.ID]
		point := points[len(points)-1]
		point.Step, point.Nanos, point.Fused = n.ID, reach*m.Nanos, reach*m.FusedNanos
		point.Total += point.Nanos
		if measured {
			reach *= m.Selectivity
			point.Bytes = reach * m.SampleBytes
		}
		points = append(points, point)
	}
	return points
}
