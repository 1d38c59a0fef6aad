package plan

// Rule is one rewrite of the optimizer. It reads declared traits and measured costs, never operator
// names, and must keep every delivered byte, except by ordering steps inside an any_order.
type Rule interface {
	// Name is how explain refers to the rule.
	Name() string
	// Apply may change p, which is a copy. If it reports Applied, the optimizer rebinds the copy, which
	// checks its types, and goes on with it. A rule may run again when the costs become known.
	Apply(p *Plan, facts Facts) (Decision, error)
}

// Decision is what a rule did, or why it did nothing. Explain leaves out one with no Reason.
type Decision struct {
	Rule    string `json:"rule"` // set by the optimizer
	Applied bool   `json:"applied"`
	Reason  string `json:"reason"`
}

// Facts are what rules know beyond the plan.
type Facts struct {
	// Profile is nil until the steps have been measured. It holds times, which differ from run to
	// run, so it may steer only what keeps the bytes.
	Profile Profile
}

// Profile holds the measures of steps by id, and of the source under op.SourceStep.
type Profile map[string]Measure

// Measure is the cost of a step, as means over the samples that reached it.
type Measure struct {
	Nanos float64 `json:"nanos"`
	// FusedNanos is the time from this step to the end of its fused kernel. It is measured only for remote workers.
	FusedNanos float64 `json:"fused_nanos,omitzero"`
	// BytesIn and BytesOut are the sizes of the fields that the step uses, before and after it.
	BytesIn  float64 `json:"bytes_in"`
	BytesOut float64 `json:"bytes_out"`
	// SampleBytes is the size of a whole sample after the step.
	SampleBytes float64 `json:"sample_bytes"`
	// PreparedBytes is the size of what the step's Prepare gives, or of its seek index.
	PreparedBytes float64 `json:"prepared_bytes,omitzero"`
	// DraftableBytes is the part of BytesOut that a draft could reduce.
	DraftableBytes float64 `json:"draftable_bytes,omitzero"`
	// Selectivity is the number of samples out for each one in.
	Selectivity  float64 `json:"selectivity"`
	Instructions float64 `json:"instructions,omitzero"`
}
