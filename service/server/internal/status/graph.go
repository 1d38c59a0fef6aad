package status

import (
	"strings"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/op"
)

// kernel is a node of a plan's graph: one step, or several that run fused. Each feeds the next.
type kernel struct {
	Steps  []string `json:"steps"`
	RunsIn string   `json:"runs_in"`
	Output string   `json:"output"`
	// Share is its part of the time that workers have lately spent on the job.
	Share      float64 `json:"share"`
	Bottleneck bool    `json:"bottleneck"`
	// Cached is the step whose results are kept, if it is one of these.
	Cached string `json:"cached,omitempty"`
}

// graph lays a job's measured times over its plan.
func graph(plan *core.Explanation, times stepTimes, slowest string) []kernel {
	kernels := []kernel{}
	if plan == nil || len(plan.Steps) == 0 {
		return kernels
	}
	kernelOf := map[string]int{op.SourceStep: 0}
	for i, step := range first(plan.Steps, mostSteps) {
		if i == 0 || step.Kernel == 0 || step.Kernel != plan.Steps[i-1].Kernel {
			kernels = append(kernels, kernel{RunsIn: clean(step.RunsIn, longestName)})
		}
		k := &kernels[len(kernels)-1]
		k.Steps, k.Output = append(k.Steps, clean(step.ID, longestName)), clean(step.Output, longestName)
		if step.ID == plan.CacheAfter {
			k.Cached = clean(step.ID, longestName)
		}
		kernelOf[step.ID] = len(kernels) - 1
	}
	find := func(name string) (at int, known bool) {
		// Fused steps are measured together, under their ids joined by " + ".
		if at, known = kernelOf[name]; !known {
			head, _, _ := strings.Cut(name, " + ")
			at, known = kernelOf[head]
		}
		return at, known
	}
	var total float64
	for name, seconds := range times {
		total += seconds
		if at, known := find(name); known {
			kernels[at].Share += seconds
		}
	}
	if at, known := find(slowest); known {
		kernels[at].Bottleneck = true
	}
	for i := range kernels {
		kernels[i].Share /= max(total, 1e-9)
	}
	return kernels
}
