package main

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// result holds medians: of two times, in microseconds, and of their ratio in each round.
type result struct{ a, b, ratio float64 }

// compare times two functions in turns.
func compare(a, b func()) result {
	const rounds, turn = 31, 5 * time.Millisecond
	a()
	b()
	calls := 1
	for measure(b, calls)*float64(calls) < float64(turn.Microseconds()) {
		calls *= 2
	}
	var as, bs, ratios []float64
	for i := range rounds {
		as, bs = append(as, measure(a, calls)), append(bs, measure(b, calls))
		ratios = append(ratios, as[i]/bs[i])
	}
	median := func(xs []float64) float64 { return slices.Sorted(slices.Values(xs))[rounds/2] }
	return result{median(as), median(bs), median(ratios)}
}

func measure(f func(), calls int) float64 {
	var start, end unix.Timespec
	check(unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &start))
	for range calls {
		f()
	}
	check(unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &end))
	return float64(end.Nano()-start.Nano()) / 1e3 / float64(calls)
}

// pool reuses buffers as the executor does: a kernel's outputs last until the next kernel has run.
type pool struct {
	last, current [][]byte
	used          int
}

func (p *pool) sweep() { p.last, p.current, p.used = p.current, p.last, 0 }

func (p *pool) Alloc(n int) []byte {
	if p.used == len(p.current) {
		p.current = append(p.current, nil)
	}
	if len(p.current[p.used]) < n {
		p.current[p.used] = record.NewAligned(n)
	}
	p.used++
	return p.current[p.used-1][:n]
}

func (*pool) Slot(*op.Item, string, record.DType, record.Shape) []byte { return nil }
