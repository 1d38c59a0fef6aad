package control

import (
	"math"
	"time"
)

// Link is the way to a worker.
type Link struct {
	RoundTrip time.Duration
	// Bandwidth is in bytes a nanosecond.
	Bandwidth float64
}

// UsualLink has 10 Gbit/s, and is assumed until one has been measured.
var UsualLink = Link{Bandwidth: 1.25}

// Worker is what is known of a remote worker before it has done any work.
type Worker struct {
	Cores int
	// Reads says that it has proved to see the trainer's data.
	Reads bool
	// Refusals holds, for each of the plan's steps, why the worker will not run it, or nothing. It may be nil.
	Refusals []string
	Link
}

// Cut says that a worker runs a plan's steps from From up to To, and the trainer the others.
type Cut struct {
	From, To int
	// Reads says that the worker reads the source itself.
	Reads bool
	// Estimates for one sample, in nanoseconds. Local is its CPU time with no worker. With one, Near is
	// the trainer's, of which Wire is for sending and receiving, and Far the worker's.
	Local, Near, Wire, Far float64
	// Bytes cross the link, both ways together.
	Bytes float64
}

// Pace sizes the tasks of one remote worker, and knows when they should be back. It is not safe for concurrent use.
type Pace struct {
	worker Worker
	cut    Cut
	// Moving means, per sample. Near is the trainer's time in steps, and held all the time that it has a task.
	read, compute, bytes, near, held float64
	// A moving mean of a call's time, and of its distance from that.
	latency, spread float64

	chunk, depth int
}

// NewPace starts from the estimates.
func NewPace(w Worker, cut Cut) *Pace {
	p := &Pace{worker: w, cut: cut, compute: max(cut.Far, 1), bytes: max(cut.Bytes, 1), chunk: maxChunk}
	p.size()
	p.latency = float64(w.RoundTrip) + float64(p.depth*p.chunk)/p.Rate()
	return p
}

// Trip is what one call took.
type Trip struct {
	Samples int
	Bytes   int
	Elapsed time.Duration
	// Read, Queued and Compute are the worker's own times.
	Read, Queued, Compute time.Duration
}

// Returned records a call, even one whose results came too late.
func (p *Pace) Returned(t Trip) {
	n := float64(t.Samples)
	read := float64(t.Read) / n
	blend(&p.read, max(read-float64(slowRead), 0), float64(slowRead))
	blend(&p.compute, float64(t.Compute)/n+min(read, float64(slowRead))+p.cut.Wire, float64(time.Microsecond))
	blend(&p.bytes, float64(t.Bytes)/n, 1)
	// A link that was busy when it was measured shows here that it can do more.
	if outside := t.Elapsed - t.Read - t.Queued - t.Compute; outside > 0 {
		p.worker.RoundTrip = min(p.worker.RoundTrip, outside)
		p.worker.Bandwidth = max(p.worker.Bandwidth, float64(t.Bytes)/float64(outside))
	}
	p.spread += (math.Abs(float64(t.Elapsed)-p.latency) - p.spread) / 4
	p.latency += (float64(t.Elapsed) - p.latency) / 8
	p.size()
}

// Handled records the trainer's side of a task: its time in steps, and all its time outside the call.
func (p *Pace) Handled(samples int, steps, all time.Duration) {
	blend(&p.near, float64(steps)/float64(samples), float64(time.Microsecond))
	blend(&p.held, float64(all)/float64(samples), float64(time.Microsecond))
}

func (p *Pace) size() {
	const deepest = 64 // tasks for each core
	transfer := p.bytes / p.worker.Bandwidth
	ideal := min(float64(remoteTaskTime)/max(p.compute, transfer), float64(slowTaskTime)/max(p.read, 1), taskBytes/p.bytes, maxChunk)
	p.chunk = max(min(int(math.Round(ideal)), 2*p.chunk), 1)

	// By Little's law this many tasks cover the way there and back, and one more for each core covers jitter.
	// Time at a busy trainer counts only so far, since more tasks would add to it.
	cycle := float64(p.worker.RoundTrip)/float64(p.chunk) + transfer + p.read + p.compute + min(p.held, 4*p.compute)
	busy := min(p.Rate()*p.compute, float64(p.worker.Cores))
	p.depth = min(int(math.Ceil(p.Rate()*cycle+busy)), deepest*p.worker.Cores)
}

// Chunk is the number of samples in the next task.
func (p *Pace) Chunk() int { return p.chunk }

// Depth is the number of tasks to keep in flight.
func (p *Pace) Depth() int { return p.depth }

// Rate is the samples a nanosecond that the worker's cores and its link allow.
func (p *Pace) Rate() float64 {
	return min(float64(p.worker.Cores)/p.compute, p.worker.Bandwidth/p.bytes)
}

// Link is the best that has been seen of it.
func (p *Pace) Link() Link { return p.worker.Link }

// Bytes is what crosses the link for one sample.
func (p *Pace) Bytes() float64 { return p.bytes }

// Near is the trainer's CPU time for one sample. A measure can only lower the estimate: it includes
// preemption, and a worker that it shut out would never be measured again.
func (p *Pace) Near() float64 {
	if p.near == 0 {
		return p.cut.Near
	}
	return min(p.cut.Near, p.near+p.cut.Wire)
}

// Helps reports whether that many such workers add to local cores that take local nanoseconds a sample.
// A trickle does not: its results come so late that waiting for them costs more than they bring. As in
// Near, a measure can only favour the worker.
func (p *Pace) Helps(local float64, workers int) bool {
	const trickle = 0.1 // of what one local core makes
	rate := max(p.Rate(), min(float64(p.worker.Cores)/p.cut.Far, p.worker.Bandwidth/p.bytes))
	return p.Near() < local && float64(workers)*rate*local >= trickle
}

// Expected is the usual time of a call.
func (p *Pace) Expected() time.Duration { return time.Duration(p.latency) }

// Patience is the time after which a call is unusually late.
func (p *Pace) Patience() time.Duration { return time.Duration(p.latency + max(4*p.spread, p.latency)) }
