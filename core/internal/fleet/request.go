package fleet

import (
	"errors"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/internal/control"
	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/internal/fleet/wire"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

var (
	errOtherData = errors.New("it does not see the same data, and will be sent the samples")
	errMisfit    = errors.New("its answer does not fit the task")
)

// split is a stage, divided between the trainer and a worker.
type split struct {
	local    *exec.Split
	remote   wire.StepRange
	oneToOne bool // the worker's steps
}

type splitKey struct {
	from, to int
	reads    bool
}

// split compiles a cut, once.
func (f *Fleet) split(cut control.Cut) *split {
	key := splitKey{cut.From, cut.To, cut.Reads}
	if f.splits[key] == nil {
		local := f.executor.Split(cut)
		steps := plan.Plan{Steps: f.program.Plan.Steps[cut.From:cut.To]}
		f.splits[key] = &split{
			local: local,
			remote: wire.StepRange{
				From: cut.From, To: cut.To, CacheAt: local.CacheAt, Prepares: local.Prepares,
				SeekIndexes: f.program.Plan.SeekIndexes, SeekIndexBytes: f.program.Plan.SeekIndexBytes,
			},
			oneToOne: steps.OneToOne(),
		}
	}
	return f.splits[key]
}

// request is a task on its way to a worker. Its numbers are places among the task's inputs.
type request struct {
	message []byte // nil if there is nothing to send
	// sent holds the input of each sample in the message.
	sent []int
	// failed inputs are not sent, and are left for local workers to judge.
	failed []int
}

func (f *Fleet) newRequest(c *call) (req request, err error) {
	head := wire.Task{StepRange: c.assignment.split.remote}
	head.Plan = c.assignment.plan
	c.task.Prepare(c.assignment.split.local, func(refs []feed.Ref, made exec.Output) {
		req.failed = made.Failed
		for _, e := range made.Samples {
			req.sent = append(req.sent, int(e.Origin))
		}
		if refs != nil {
			req.sent = places(len(refs))
			f.nameSamples(&head, refs)
		}
		// Where a sample has no version, the local read will say what is wrong.
		if len(req.sent) > wire.MaxSamples || (refs != nil && head.Proof == "") {
			req = request{failed: places(c.task.Len())}
		}
		if len(req.sent) > 0 {
			req.message, err = wire.Encode(wire.Request{Task: &head}, made.Samples, c.task.Alloc)
		}
	})
	return req, err
}

// nameSamples has the worker read the samples itself.
func (f *Fleet) nameSamples(head *wire.Task, refs []feed.Ref) {
	indexes := make([]int64, len(refs))
	for i, ref := range refs {
		indexes[i] = ref.Index
		head.Refs = append(head.Refs, [3]uint64{uint64(ref.Index), uint64(ref.Pass), ref.Round})
	}
	head.Seed = f.config.Seed
	head.Proof = prove(f.executor.Context(), f.program.Dataset, indexes)
}

func places(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// reply is a worker's answer as it was sent, and in terms of the task's inputs.
type reply struct {
	result wire.Result
	output exec.Output
}

// decodeReply reads the answer to the request, and checks that it fits.
func (req request) decodeReply(message []byte, oneToOne bool) (reply, error) {
	var result wire.Result
	samples, err := wire.Decode(message, &result, new(record.Decoder))
	switch {
	case err != nil:
		return reply{}, err
	case result.Unproven:
		return reply{}, errOtherData
	case !fits(result, samples, len(req.sent), oneToOne):
		return reply{}, errMisfit
	}
	out := exec.Output{Samples: samples, Failed: req.failed}
	for i := range samples {
		samples[i].Origin = uint32(req.sent[samples[i].Origin])
	}
	for _, at := range result.Held {
		out.Cached = append(out.Cached, req.sent[at])
	}
	for _, at := range result.Failed {
		out.Failed = append(out.Failed, req.sent[at])
	}
	slices.Sort(out.Failed)
	out.Failed = slices.Compact(out.Failed)
	return reply{result, out}, nil
}

// fits reports whether an answer can be that to so many samples.
func fits(result wire.Result, samples []record.Entry, sent int, oneToOne bool) bool {
	outside := func(at int) bool { return at < 0 || at >= sent }
	if slices.ContainsFunc(result.Failed, outside) || slices.ContainsFunc(result.Held, outside) {
		return false
	}
	answers := make([]int, sent)
	for i, e := range samples {
		if outside(int(e.Origin)) || (i > 0 && e.Origin < samples[i-1].Origin) {
			return false
		}
		answers[e.Origin]++
	}
	for _, at := range result.Failed {
		answers[at]++
	}
	return !oneToOne || !slices.ContainsFunc(answers, func(n int) bool { return n != 1 })
}
