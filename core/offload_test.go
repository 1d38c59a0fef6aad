package core_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/op"
)

func without(name string) func(*op.Provider) {
	return func(p *op.Provider) {
		p.Operators = slices.DeleteFunc(p.Operators, func(o op.Operator) bool { return o.Spec.Name == name })
		p.Sources = slices.DeleteFunc(p.Sources, func(s op.Source) bool { return s.Spec.Name == name })
	}
}

func offloaded(s core.Stats) bool { return s.RemoteSamples > 0 }

// misbehave makes every nth task of a peer fail, come late or come damaged.
func misbehave(p *peer, how string, n int64) {
	p.link = func(ctx context.Context, task int64, answer func() ([]byte, error)) ([]byte, error) {
		reply, err := answer()
		switch {
		case err != nil || task == 0 || task%n != 0:
		case how == "fails":
			return nil, errors.New("the link is cut")
		case how == "late":
			err = pause(ctx, 15*time.Millisecond)
		case how == "truncates":
			reply = reply[:len(reply)/2]
		}
		return reply, err
	}
}

// Random pipelines must give the same batches with any workers, whatever those see, lack or do wrong.
func TestRemoteWorkersChangeNothing(t *testing.T) {
	var remote int64
	rapid.Check(t, func(t *rapid.T) {
		steps := rapid.SliceOfN(rapid.SampledFrom([]string{
			"add", "costly", "noise", "crop", "keep_x", "coin", "copies", "pairs", "{both: {steps: [crop, noise]}}",
		}), 1, 5).Draw(t, "steps")
		text := fmt.Sprintf("source: {numbers: {n: %d, width: %d, shards: %d}}\nsteps: [shuffle, %s, {batch: %d}]\non_error: {skip: {max_fraction: 1}}\n",
			rapid.IntRange(3, 40).Draw(t, "samples"), rapid.SampledFrom([]int{3, 3000}).Draw(t, "width"),
			rapid.SampledFrom([]int{0, 0, 3}).Draw(t, "shards"), strings.Join(steps, ", "), rapid.IntRange(1, 9).Draw(t, "batch"))
		bad := rapid.SampledFrom([]string{"", "source", "costly", "noise"}).Draw(t, "bad")
		newWorld := func() *world {
			return &world{before: func(step, key string) error {
				if key == "s2" && step == bad {
					return errors.New("bad sample")
				}
				return nil
			}}
		}
		var all []core.Peer
		for range rapid.IntRange(1, 3).Draw(t, "peers") {
			w := newWorld()
			w.alter = without(rapid.SampledFrom([]string{"", "", "numbers", "costly", "noise", "copies"}).Draw(t, "lacks"))
			w.version = rapid.SampledFrom([]int{0, 0, 1}).Draw(t, "data")
			p := w.serve(t, text, core.Options{Workers: rapid.IntRange(1, 3).Draw(t, "cores")})
			misbehave(p, rapid.SampledFrom([]string{"", "fails", "late", "truncates"}).Draw(t, "fault"), rapid.Int64Range(1, 5).Draw(t, "every"))
			all = append(all, p)
		}
		set := listing(all...)
		plain := newWorld().open(t, text, core.Options{Workers: 1, Optimize: "none"})
		l := newWorld().open(t, text, core.Options{
			Workers: 2, Peers: set, RemoteOnly: rapid.IntRange(0, 3).Draw(t, "shared") < 3, Memory: rapid.SampledFrom([]int64{0, 0, 50_000}).Draw(t, "memory"),
			Optimize: rapid.SampledFrom([]string{"all", "all", "offload", "offload,cache"}).Draw(t, "optimize"),
		})
		for step, ends := 0, 0; ends < 3; step++ {
			switch rapid.IntRange(0, 30).Draw(t, "event") {
			case 11:
				set.set(all[:rapid.IntRange(0, len(all)).Draw(t, "listed")]...)
			case 12:
				check(t, l.Restore(checkpoint(t, l), true))
			}
			b := next(t, plain)
			if digest(next(t, l)) != digest(b) {
				t.Fatalf("step %d differs", step)
			}
			if b == nil {
				ends++
			}
		}
		check(t, l.Close())
		stats := l.Stats()
		if remote += stats.RemoteSamples; stats.MemoryBytes != stats.Cache.MemoryBytes || stats.Skipped != plain.Stats().Skipped {
			t.Fatalf("%+v", stats)
		}
	})
	if remote == 0 {
		t.Error("no worker computed anything")
	}
}

func TestAWorkerReadsOnlyTheSameData(t *testing.T) {
	text := document(24, "add, noise, {batch: 4}")
	for name, far := range map[string]*world{"same": {}, "other": {version: 1}, "none": {alter: without("numbers")}} {
		p := far.serve(t, text, core.Options{})
		runUntil(t, open(t, text, core.Options{Peers: listing(p), RemoteOnly: true}), open(t, text, core.Options{}), offloaded)
		if reads := len(far.seen(op.SourceStep)) > 0; reads != (name == "same") {
			t.Errorf("with %s data, the worker read it: %v", name, reads)
		}
	}
}

// edited is data that differs in one sample, which a greeting does not look at.
type edited struct{ numbers }

func (d edited) Version(ctx context.Context, i int64) (string, error) {
	if i == 5 {
		return "edited", nil
	}
	return d.numbers.Version(ctx, i)
}

func TestAWorkerProvesEachSample(t *testing.T) {
	text, far := document(24, "add, noise, {batch: 4}"), new(world)
	far.alter = func(p *op.Provider) {
		p.Sources[0].Open = func(context.Context, op.Params, op.Env) (op.Dataset, error) { return edited{numbers{far, 24, 4}}, nil }
	}
	l := open(t, text, core.Options{Peers: listing(far.serve(t, text, core.Options{})), RemoteOnly: true})
	runUntil(t, l, open(t, text, core.Options{}), func(core.Stats) bool { return slices.Contains(far.seen("noise"), "s5") })
	if slices.Contains(far.seen(op.SourceStep), "s5") {
		t.Error("the worker read its own version of a sample")
	}
}

func TestStepsThatAWorkerMayNotRunStayLocal(t *testing.T) {
	text := document(24, "costly, noise, {batch: 4}")
	change := func(f func(*op.Operator)) func(*op.Provider) {
		return func(p *op.Provider) {
			f(&p.Operators[slices.IndexFunc(p.Operators, func(o op.Operator) bool { return o.Spec.Name == "noise" })])
		}
	}
	for reason, alter := range map[string]func(*op.Provider){
		"lacks it":       without("noise"),
		"other code":     change(func(o *op.Operator) { o.Code = "2" }),
		"other versions": change(func(o *op.Operator) { o.Libraries = "2" }),
	} {
		far := &world{alter: alter}
		l := open(t, text, core.Options{Peers: listing(far.serve(t, text, core.Options{})), RemoteOnly: true})
		runUntil(t, l, open(t, text, core.Options{}), offloaded)
		e, err := l.Explain(context.Background(), false)
		check(t, err)
		shown := strings.Join(strings.Fields(e.String()), " ")
		for _, want := range []string{"runs costly and reads the source", "noise stays local", reason, "(from remote workers)"} {
			if !strings.Contains(shown, want) {
				t.Errorf("want %q in\n%s", want, e)
			}
		}
		if len(far.seen("noise")) > 0 {
			t.Errorf("the worker ran a step though it has %s", reason)
		}
	}
}

func TestWhatFailsOnlyOnAWorkerMovesToTheTrainer(t *testing.T) {
	text := document(24, "costly, noise, {batch: 4}")
	for failing, want := range map[string]string{"noise": "noise stays local: it fails on the worker", op.SourceStep: "is sent the samples"} {
		far := &world{before: func(step, _ string) error {
			if step == failing {
				return errors.New("no module named mine")
			}
			return nil
		}}
		var log strings.Builder
		l := open(t, text, core.Options{Peers: listing(far.serve(t, text, core.Options{})), RemoteOnly: true, Log: slog.New(slog.NewTextHandler(&log, nil))})
		runUntil(t, l, open(t, text, core.Options{}), offloaded)
		e, err := l.Explain(context.Background(), false)
		check(t, errors.Join(err, l.Close()))
		if !strings.Contains(strings.Join(strings.Fields(e.String()), " "), want) || strings.Count(log.String(), "no module named mine") != 1 {
			t.Errorf("want %q and one warning in\n%s\n%s", want, e, &log)
		}
	}
}

func TestAWorkerFollowsTheTrainersOrder(t *testing.T) {
	text := "source: {numbers: {n: 24, width: 64}}\nsteps: [{any_order: [costly, noise, crop]}, {batch: 4}]"
	if digest(epoch(t, open(t, text, core.Options{}))...) == digest(epoch(t, open(t, text, core.Options{Optimize: "none"}))...) {
		t.Fatal("the optimizer kept the written order")
	}
	p := new(world).serve(t, text, core.Options{Optimize: "none"})
	runUntil(t, open(t, text, core.Options{Peers: listing(p), RemoteOnly: true}), open(t, text, core.Options{}), offloaded)
}

func TestOffloadCanBeTurnedOff(t *testing.T) {
	text := document(24, "costly, {batch: 4}")
	p := new(world).serve(t, text, core.Options{})
	p.link = func(context.Context, int64, func() ([]byte, error)) ([]byte, error) {
		t.Error("the worker was called")
		return nil, errors.ErrUnsupported
	}
	epoch(t, open(t, text, core.Options{Peers: listing(p), RemoteOnly: true, Optimize: "fuse,cache,prefetch"}))
}

func TestAFrozenWorkerIsPassedOverUntilItThaws(t *testing.T) {
	text, thaw := document(24, "noise, {batch: 4}"), make(chan struct{})
	p := new(world).serve(t, text, core.Options{})
	p.link = func(ctx context.Context, task int64, answer func() ([]byte, error)) ([]byte, error) {
		if task > 0 {
			select {
			case <-thaw:
			case <-ctx.Done():
			}
		}
		return answer()
	}
	l, local := open(t, text, core.Options{Peers: listing(p), RemoteOnly: true}), open(t, text, core.Options{})
	runUntil(t, l, local, func(s core.Stats) bool { return s.Retries > 0 })
	if s := l.Stats(); s.RemoteSamples > 0 || s.RemoteWorkers > 0 {
		t.Errorf("the frozen worker counts: %v", s)
	}
	close(thaw)
	runUntil(t, l, local, offloaded)
}

func TestAWorkerMayJoinLate(t *testing.T) {
	text, set := document(24, "noise, {batch: 4}"), listing()
	l, local := open(t, text, core.Options{Peers: set, RemoteOnly: true}), open(t, text, core.Options{})
	runUntil(t, l, local, func(s core.Stats) bool { return s.Samples > 0 })
	set.set(new(world).serve(t, text, core.Options{}))
	runUntil(t, l, local, offloaded)
}

func TestAnErrorOnAWorkerIsTheLocalOne(t *testing.T) {
	errBad, text := errors.New("bad sample"), document(24, "add, noise, {batch: 4}")
	newWorld := func() *world {
		return &world{before: func(step, key string) error {
			if step == "noise" && key == "s13" {
				return errBad
			}
			return nil
		}}
	}
	err := failure(newWorld().open(t, text, core.Options{Peers: listing(newWorld().serve(t, text, core.Options{})), RemoteOnly: true}))
	if wantError(t, err, "step noise failed on s13"); !errors.Is(err, errBad) {
		t.Errorf("the cause is lost: %v", err)
	}
}

func TestWorkGoesBackToTheCacheThatHoldsIt(t *testing.T) {
	const samples, size, epochs = 48, 4, 3
	text := document(samples, fmt.Sprintf("shuffle, costly, noise, {batch: %d}", size))
	for _, alter := range []func(*op.Provider){nil, without("numbers")} {
		var set []core.Peer
		for range 4 {
			set = append(set, (&world{alter: alter}).serve(t, text, core.Options{Workers: 1}))
		}
		plan, err := open(t, text, core.Options{}).SavePlan()
		check(t, err)
		l := open(t, text, core.Options{Peers: listing(set...), RemoteOnly: true, Plan: plan, Optimize: "cache,offload"})
		for range epochs {
			epoch(t, l)
		}
		computed := 0
		for _, p := range set {
			computed += len(p.(*peer).seen("costly"))
		}
		// Four caches that are picked at random would compute 2.3 times the samples in three epochs.
		if computed > samples*3/2 && l.Stats().Retries == 0 {
			t.Errorf("%d samples were computed %d times", samples, computed)
		}
	}
}
