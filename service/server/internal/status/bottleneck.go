package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/op"
)

const (
	// A client that waits for less of its time than this would gain nothing from a faster pipeline.
	satisfied = 0.05
	// stalled is how long a client may ask for nothing before it counts as the slow side, whatever went before.
	stalled = 2 * time.Second
	// kept is the part of the earlier times that still counts after each reading with new ones.
	kept = 0.6
)

// stepTimes are workers' seconds in the source, a step or several fused ones, by the name that they are measured under.
type stepTimes map[string]float64

func stepTimesOf(stats core.Stats) stepTimes {
	times := stepTimes{}
	for _, step := range first(stats.Steps, mostSteps) {
		times[step.Name] = amount(step.Seconds)
	}
	return times
}

// aged adds the rise from one reading to the next, and lets what is older fade. So a step that a cache has
// made needless soon stops counting.
func (t stepTimes) aged(from, to core.Stats) stepTimes {
	before, aged, rose := stepTimesOf(from), stepTimes{}, false
	for name, seconds := range stepTimesOf(to) {
		rise := max(seconds-before[name], 0)
		if name == op.SourceStep && to.InFlight > to.ActiveWorkers {
			rise *= amount(to.ActiveWorkers) / max(amount(to.InFlight), 1) // More reads than steps run side by side.
		}
		aged[name], rose = kept*t[name]+rise, rose || rise > 0
	}
	if !rose {
		return t
	}
	return aged
}

// heaviest is the name with the most time, or "".
func (t stepTimes) heaviest() (name string) {
	for other, seconds := range t {
		if cmp.Or(cmp.Compare(seconds, t[name]), cmp.Compare(other, name)) > 0 {
			name = other
		}
	}
	return name
}

// costliestStep picks from the steps that are measured under a name, by the plan's estimates.
func costliestStep(plan *core.Explanation, name string) string {
	if plan == nil || len(plan.Steps) == 0 {
		return name
	} else if name == op.SourceStep {
		return plan.Steps[0].ID
	}
	fused := strings.Split(name, " + ")
	costliest := core.ExplainedStep{ID: name, Estimated: -1}
	for _, step := range first(plan.Steps, mostSteps) {
		if slices.Contains(fused, step.ID) && step.Estimated > costliest.Estimated {
			costliest = step
		}
	}
	return costliest.ID
}

// Load is how a job has done in the last seconds.
type Load struct {
	SamplesPerSecond float64 `json:"samples_per_second"`
	Cores            float64 `json:"cores"`
	// Bottleneck is the step that costs most.
	Bottleneck string `json:"bottleneck"`
	// Waiting is the part of the time for which the client waited for batches.
	Waiting float64 `json:"waiting"`
	// ClientBound says that a faster pipeline would gain nothing.
	ClientBound bool `json:"client_bound"`
}

// Load reads a job's figures from its history.
func (m *Monitor) Load(t Tenant, j Job) Load { return m.history.of(t.key()).jobs[j.ID].load(j) }

func (h jobHistory) load(j Job) Load {
	delivery := h.readings.delivery(len(h.readings) - 1)
	return Load{
		SamplesPerSecond: delivery.samples, Cores: h.readings.latest().cpu, Waiting: min(delivery.waited, 1),
		Bottleneck:  clean(costliestStep(j.Plan, h.slowest(j)), longestName),
		ClientBound: j.ClientIdle >= stalled || (j.Activity.LongCall == "" && delivery.samples > 0 && delivery.waited < satisfied),
	}
}

// slowest is a name of stepTimes. A call counts in those only once it has ended.
func (h jobHistory) slowest(j Job) string {
	return cmp.Or(j.Activity.LongCall, h.recent.heaviest(), j.Stats.Bottleneck)
}
