// Command fleet drives the real scheduler and demand controller with 1 to 1,000 simulated workers.
// The process has one core, as the trainer's loader would. Its CPU time leaves out TLS and the network
// stack, and includes what the workers spend on encoding.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"runtime"
	"syscall"
	"time"

	"github.com/cedar-engine/cedar-engine/core"
)

func main() {
	part := flag.String("part", "scaling", "scaling or demand")
	span := flag.Duration("span", 1500*time.Millisecond, "how long each size is measured")
	flag.Parse()
	runtime.GOMAXPROCS(1)
	if *part == "demand" {
		follow(scenario{50 * time.Millisecond, 1000, 10}, 1, 6, 2)
		follow(scenario{200 * time.Millisecond, 1000, 10}, 600, 60)
		return
	}
	for _, s := range []scenario{{4 * time.Millisecond, 150_000, 10}, {4 * time.Millisecond, 150_000, 100}, {200 * time.Millisecond, 4000, 10}} {
		fmt.Printf("simulated: %v\n%8s %10s %9s %5s %5s %13s %8s  %s\n", s, "workers", "samples/s", "of ideal", "link", "CPU", "CPU µs/sample", "redone", "limit")
		least := math.Inf(1)
		for _, workers := range []int{1, 10, 30, 100, 1000} {
			least = min(least, scale(s, workers, *span))
		}
		link, core := 1e9*s.gigabit/8/float64(s.bytes), 1/least
		fmt.Printf("The link is full at %.0f samples/s (%.0f workers), and the trainer's core at %.0f at best (%.0f workers).\n\n",
			link, link*s.cost.Seconds(), core, core*s.cost.Seconds())
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// train takes batches for a span, with a step of the given length after each.
func train(l *core.Loader, span, step time.Duration) {
	for start := time.Now(); time.Since(start) < span; time.Sleep(step) {
		must(l.Next(context.Background())).Release()
	}
}

// scale prints one row, and returns the CPU seconds of a sample.
func scale(s scenario, workers int, span time.Duration) float64 {
	c := newCluster(s)
	defer c.close()
	c.resize(workers)
	l := c.trainer()
	defer func() { check(l.Close()) }()
	_ = must(l.Explain(context.Background(), false)) // It profiles the step.
	start := time.Now()
	for train(l, span/2, 0); l.Stats().RemoteWorkers < workers && time.Since(start) < 10*time.Second; {
		train(l, span/2, 0)
	}
	train(l, span/2, 0)
	before, carried, cpu, start := l.Stats(), c.carried.Load(), cpuTime(), time.Now()
	train(l, max(span, 15*s.cost), 0)
	after, seconds := l.Stats(), time.Since(start).Seconds()
	rate := float64(after.RemoteSamples-before.RemoteSamples) / seconds
	shares := map[string]float64{
		"workers": rate * s.cost.Seconds() / float64(workers),
		"link":    8 * float64(c.carried.Load()-carried) / seconds / (1e9 * s.gigabit),
		"CPU":     (cpuTime() - cpu).Seconds() / seconds,
	}
	limit := "none reached"
	for _, name := range []string{"CPU", "link", "workers"} {
		if shares[name] > max(shares[limit], 0.8) {
			limit = name
		}
	}
	fmt.Printf("%8d %10.0f %8.0f%% %4.0f%% %4.0f%% %13.0f %8d  %s\n",
		workers, rate, 100*shares["workers"], 100*shares["link"], 100*shares["CPU"], 1e6*shares["CPU"]/rate, after.Retries-before.Retries, limit)
	return shares["CPU"] / rate
}

// follow starts from no workers, and holds as many as the loader asks for while the trainer's pace changes.
// Each pace lasts until the demand has stood still for a while.
func follow(s scenario, needs ...int) {
	const calm, longest, poll = 8 * time.Second, 40 * time.Second, 250 * time.Millisecond
	fmt.Printf("simulated: %v\n", s)
	c := newCluster(s)
	defer c.close()
	l := c.trainer()
	defer func() { check(l.Close()) }()
	train(l, poll, 0) // The first batch waits for the profile.
	held := []int{0}
	for _, needed := range needs {
		held = held[len(held)-1:]
		step := time.Duration(float64(batchSize*s.cost) / (0.9 * float64(needed)))
		start := time.Now()
		changed, before := start, l.Stats()
		for time.Since(changed) < max(calm, 8*step) && time.Since(start) < longest {
			if wanted := l.Stats().WorkersWanted; wanted != held[len(held)-1] {
				held, changed, before = append(held, wanted), time.Now(), l.Stats()
				c.resize(wanted)
			}
			train(l, poll, step)
		}
		// A step that sleeps for a few milliseconds overruns on a busy core, and the trainer then needs fewer.
		after, seconds := l.Stats(), time.Since(changed).Seconds()
		fmt.Printf("  %d workers needed: held %v, the last from %.1f s on; the trainer then used the work of %.1f and waited %.0f%% of the time\n",
			needed, held, changed.Sub(start).Seconds(),
			float64(after.Samples-before.Samples)*s.cost.Seconds()/seconds, 100*(after.WaitSeconds-before.WaitSeconds)/seconds)
	}
}
