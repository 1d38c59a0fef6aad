package core_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cedar-engine/cedar-engine/core"
)

func share(t *testing.T, quota core.Quota) *core.Shared {
	shared := core.NewShared(quota)
	t.Cleanup(shared.Trim)
	return shared
}

// job opens a loader of 200 samples of 8 KB, which does not prefetch.
func job(t *testing.T, w *world, steps string, o core.Options) *core.Loader {
	o.Optimize = "cache,fuse"
	return w.open(t, cached(steps, "{}"), o)
}

func TestJobsThatShareComputeEachSampleOnce(t *testing.T) {
	w, shared := new(world), share(t, core.Quota{Workers: 4, Memory: 64 << 20})
	seeds := []uint64{1, 1, 1, 2, 3}
	loaders, got := make([]*core.Loader, len(seeds)), make([][]*core.Batch, len(seeds))
	for i := range seeds {
		loaders[i] = job(t, w, "costly", core.Options{Shared: shared, Seed: &seeds[i], Epochs: 1})
		got[i] = append(got[i], next(t, loaders[i]))
	}
	var running sync.WaitGroup
	for i, l := range loaders {
		running.Go(func() { got[i] = append(got[i], epoch(t, l)...) })
	}
	running.Wait()
	// The first job's first batch came while nobody else would have read it.
	if computed := len(w.seen("costly")); computed != 210 {
		t.Errorf("five jobs computed %d samples of 200", computed)
	}
	for i := range seeds {
		alone := open(t, cached("costly", "{}"), core.Options{Seed: &seeds[i], Optimize: "none"})
		if digest(got[i]...) != digest(epoch(t, alone)...) {
			t.Errorf("job %d got other batches than by itself", i)
		}
	}
}

func TestOnePassOfRanksIsNotCached(t *testing.T) {
	shared := share(t, core.Quota{})
	for rank := range 2 {
		epoch(t, job(t, new(world), "costly", core.Options{Shared: shared, Rank: rank, WorldSize: 2, LocalRanks: 2, Epochs: 1}))
	}
	if used := shared.Usage().CacheBytes; used != 0 {
		t.Errorf("%d bytes are cached that nobody will read", used)
	}
}

func TestAFinishedJobsResultsServeTheNextUntilTheirRoomIsNeeded(t *testing.T) {
	room := int64(2 << 20) // for one job's results
	shared := share(t, core.Quota{Memory: 32 << 20, CacheMemory: &room})
	for i, want := range []struct {
		steps    string
		computed int
	}{{"costly", 200}, {"costly", 0}, {"{costly: 5}", 200}, {"costly", 200}} {
		w := new(world)
		l := job(t, w, want.steps, core.Options{Shared: shared})
		epoch(t, l)
		epoch(t, l)
		if computed, used := len(w.seen("costly")), shared.Usage().CacheBytes; computed != want.computed || used > room {
			t.Errorf("job %d computed %d samples, and the cache holds %d bytes", i, computed, used)
		}
		check(t, l.Close())
	}
	shared.Trim()
	for deadline := time.Now().Add(time.Minute); shared.Usage().MemoryBytes != 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("with no loader and no cache: %+v", shared.Usage())
		}
	}
}

func TestAQuotaOfWorkersBindsAllLoadersTogether(t *testing.T) {
	var now, most atomic.Int64
	w := &world{before: func(step, _ string) error {
		if step == "noise" {
			if n := now.Add(1); n > 2 {
				most.Store(n)
			}
			time.Sleep(100 * time.Microsecond)
			now.Add(-1)
		}
		return nil
	}}
	shared := share(t, core.Quota{Workers: 2})
	var running sync.WaitGroup
	for range 3 {
		l := w.open(t, document(100, "noise, {batch: 10}"), core.Options{Shared: shared, Workers: 8})
		running.Go(func() { epoch(t, l) })
	}
	running.Wait()
	if most.Load() > 0 {
		t.Errorf("%d steps ran at once under a quota of 2", most.Load())
	}
}
