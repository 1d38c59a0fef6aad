package control

import "time"

// Intake learns how much the trainer's link takes in from all remote workers together. The zero value
// has seen nothing. It is not safe for concurrent use.
type Intake struct {
	best  float64 // in bytes a nanosecond
	since time.Time
	bytes int
}

// Returned records a call's bytes. Rates are taken over several calls' time, since replies come in bursts.
func (in *Intake) Returned(bytes int, now time.Time, call time.Duration) {
	const calls = 3
	in.bytes += bytes
	if elapsed := now.Sub(in.since); elapsed > calls*call {
		in.best = max(in.best, float64(in.bytes)/float64(elapsed))
		in.since, in.bytes = now, 0
	}
}

// Room is the most bytes worth having in flight, given one worker's bandwidth and the time of a call that
// meets no queue at the link. The surplus lets a link show that it can carry more. Anything beyond would
// only wait there, hold memory and make every call late.
func (in *Intake) Room(bandwidth float64, call time.Duration) float64 {
	const surplus = 1.5
	return surplus * max(in.best, bandwidth) * float64(call)
}
