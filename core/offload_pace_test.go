package core_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/op"
)

// These tests run on a fake clock, on which only sleeping takes time. The machine's load cannot show in them.

const pacedBatch = 8

func paced(width int) string {
	return fmt.Sprintf("source: {numbers: {n: 100001, width: %d}}\nsteps: [noise, {batch: %d}]", width, pacedBatch)
}

// taking is a world in which each sample takes that long.
func taking(d time.Duration) *world {
	return &world{before: func(step, _ string) error {
		if step == "noise" {
			time.Sleep(d)
		}
		return nil
	}}
}

func oneCore(t *testing.T, text string, d time.Duration) *peer {
	return taking(d).serve(t, text, core.Options{Workers: 1})
}

// train takes batches for a while, and returns the samples a second and the longest wait.
func train(t *testing.T, l *core.Loader, span, step time.Duration) (rate float64, longest time.Duration) {
	start, samples := time.Now(), 0
	for time.Since(start) < span {
		asked := time.Now()
		samples += next(t, l).Size
		longest = max(longest, time.Since(asked))
		time.Sleep(step)
	}
	return float64(samples) / time.Since(start).Seconds(), longest
}

// throttle gives a peer a link with a round trip, and a speed in bytes a second.
func throttle(p *peer, roundTrip time.Duration, speed float64) *peer {
	var mu sync.Mutex
	var free time.Time
	p.link = func(ctx context.Context, _ int64, answer func() ([]byte, error)) ([]byte, error) {
		reply, err := answer()
		mu.Lock()
		free = time.Now().Add(max(time.Until(free), 0) + time.Duration(1e9*float64(len(reply))/speed))
		wait := time.Until(free) + roundTrip
		mu.Unlock()
		return reply, errors.Join(err, pause(ctx, wait))
	}
	return p
}

func TestWorkersAddTheirSpeed(t *testing.T) {
	const cost, text = 10 * time.Millisecond, 4
	for name, c := range map[string]struct {
		peers func(t *testing.T) []core.Peer
		cores float64 // in all
	}{
		"one": {func(t *testing.T) []core.Peer { return []core.Peer{oneCore(t, paced(text), cost)} }, 2},
		"unequal": {func(t *testing.T) []core.Peer {
			return []core.Peer{taking(cost).serve(t, paced(text), core.Options{Workers: 4}), oneCore(t, paced(text), 4*cost)}
		}, 5.25},
		"far away": {func(t *testing.T) []core.Peer {
			return []core.Peer{throttle(oneCore(t, paced(text), cost), 150*time.Millisecond, 1e9)}
		}, 2},
		"very slow": {func(t *testing.T) []core.Peer { return []core.Peer{oneCore(t, paced(text), 500*cost)} }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := taking(cost).open(t, paced(text), core.Options{Workers: 1, Peers: listing(c.peers(t)...)})
				train(t, l, 3*time.Second, 0)
				rate, longest := train(t, l, 15*time.Second, 0)
				if ideal := c.cores / cost.Seconds(); rate < 0.95*ideal || longest > time.Second {
					t.Errorf("%.0f of %.0f samples/s, and a wait of %v", rate, ideal, longest)
				}
			})
		})
	}
}

func TestAWorkerThatStopsAtTheCachePointFillsTheTrainersCache(t *testing.T) {
	for _, alter := range []func(*op.Provider){nil, without("numbers")} {
		synctest.Test(t, func(t *testing.T) {
			text := document(400, "shuffle, costly, noise, {batch: 8}")
			near, far := &world{}, &world{alter: alter}
			l := near.open(t, text, core.Options{Workers: 1, Peers: listing(far.serve(t, text, core.Options{Workers: 1}))})
			local := open(t, text, core.Options{})
			once := func(core.Stats) bool { return true }
			runUntil(t, l, local, once)
			computed := len(near.seen("costly"))
			runUntil(t, l, local, once)
			if again, remote := len(near.seen("costly"))-computed, l.Stats().RemoteSamples; again > 0 || remote < 100 {
				t.Errorf("of %d samples that the worker made, the trainer computed %d again", remote, again)
			}
		})
	}
}

func TestASlowLinkIsNotUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		text := paced(20_000)
		p := throttle(oneCore(t, text, time.Millisecond), time.Millisecond, 10e6)
		l := taking(time.Millisecond).open(t, text, core.Options{Workers: 1, Peers: listing(p)})
		if rate, _ := train(t, l, 500*time.Millisecond, 0); rate < 950 || p.tasks.Load() > 0 {
			t.Errorf("%.0f samples/s, with %d remote tasks", rate, p.tasks.Load())
		}
	})
}

func TestMoreWorkersThanALinkCarriesAddNoQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const cost, width, speed, workers = 50 * time.Millisecond, 5000, 8e6, 60 // Ten fill the link.
		text := paced(width)
		shared := throttle(new(peer), time.Millisecond, speed).link
		var all []core.Peer
		var flying, most atomic.Int64
		for range workers {
			p := oneCore(t, text, cost)
			p.link = func(ctx context.Context, task int64, answer func() ([]byte, error)) ([]byte, error) {
				if task > 0 {
					most.Store(max(most.Load(), flying.Add(1)))
					defer flying.Add(-1)
				}
				return shared(ctx, task, answer)
			}
			all = append(all, p)
		}
		l := taking(cost).open(t, text, core.Options{Workers: 1, RemoteOnly: true, Peers: listing(all...)})
		train(t, l, 4*time.Second, 0)
		rate, _ := train(t, l, 2*time.Second, 0)
		if stats := l.Stats(); rate < 0.95*speed/(8*width) || most.Load() > 60 || stats.RemoteWorkers < workers || stats.Retries > 0 {
			t.Errorf("%.0f samples/s from %d workers, with up to %d tasks in flight and %d retries", rate, stats.RemoteWorkers, most.Load(), stats.Retries)
		}
		if i := slices.IndexFunc(all, func(p core.Peer) bool { return p.(*peer).tasks.Load() == 0 }); i >= 0 {
			t.Errorf("worker %d has had no task", i)
		}
	})
}

func TestRecoveryIsQuick(t *testing.T) {
	for _, only := range []bool{false, true} {
		for name, fault := range map[string]func(context.Context) error{
			"killed": func(context.Context) error { return errors.New("killed") },
			"frozen": func(ctx context.Context) error { return pause(ctx, time.Hour) },
		} {
			t.Run(fmt.Sprint(name, only), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					const cost = 10 * time.Millisecond
					var broken atomic.Bool
					victim := oneCore(t, paced(4), cost)
					victim.link = func(ctx context.Context, _ int64, answer func() ([]byte, error)) ([]byte, error) {
						if broken.Load() {
							return nil, fault(ctx)
						}
						return answer()
					}
					l := taking(cost).open(t, paced(4), core.Options{Workers: 1, RemoteOnly: only, Peers: listing(victim, oneCore(t, paced(4), cost))})
					train(t, l, 2*time.Second, 0)
					broken.Store(true)
					_, longest := train(t, l, 2*time.Second, 0)
					rate, _ := train(t, l, 4*time.Second, 0)
					if left := map[bool]float64{false: 200, true: 100}[only]; longest > time.Second || math.Abs(rate/left-1) > 0.05 || l.Stats().Retries == 0 {
						t.Errorf("a wait of %v, and then %.0f of %.0f samples/s, with %d retries", longest, rate, left, l.Stats().Retries)
					}
				})
			})
		}
	}
}

func TestDemandFollowsTheTrainer(t *testing.T) {
	const cost, startUp = 50 * time.Millisecond, 2 * time.Second
	for _, only := range []bool{false, true} {
		t.Run(fmt.Sprint(only), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				set := listing()
				l := taking(cost).open(t, paced(4), core.Options{Workers: 1, RemoteOnly: only, Peers: set})
				var held []core.Peer
				for _, needed := range []int{1, 6, 2, 0} {
					cores := float64(needed) + map[bool]float64{false: 0.8, true: -0.2}[only]
					step := time.Duration(float64(pacedBatch*cost) / max(cores, 0.5))
					var history []int
					for range 15 {
						wanted := l.Stats().WorkersWanted
						held = held[:min(wanted, len(held))]
						set.set(held...)
						train(t, l, startUp, step)
						for len(held) < wanted {
							held = append(held, oneCore(t, paced(4), cost))
						}
						history = append(history, wanted)
					}
					settled := slices.Compact(slices.Clone(history[7:]))
					before := l.Stats().WaitSeconds
					train(t, l, 5*time.Second, step)
					if waited := l.Stats().WaitSeconds - before; len(settled) > 1 || settled[0] < needed || settled[0] > needed+1 || waited > 0.15 {
						t.Errorf("%d workers are needed; the demand was %v, and the trainer then waited %.2f s of 5", needed, history, waited)
					}
					t.Log(needed, history)
				}
			})
		})
	}
}
