package core_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

const skipAny = "on_error: {skip: {max_fraction: 1}}"

func TestRequestsKeepTheirRowsWhoeverElseAsks(t *testing.T) {
	w := &world{before: func(step, key string) error {
		if step == op.SourceStep && key == "s3" {
			return errors.New("a bad file")
		}
		return nil
	}}
	l, err := w.try(t, document(10, "costly, {batch: 1}", skipAny), core.Options{Workers: 3})
	check(t, err)
	var clients sync.WaitGroup
	for client := range uint64(4) {
		clients.Go(func() {
			rng := rand.New(rand.NewPCG(client, 0))
			for range 50 {
				indexes := make([]int64, rng.IntN(9))
				for i := range indexes {
					indexes[i] = rng.Int64N(10)
				}
				pending, err := l.Submit(t.Context(), core.Request{Indexes: indexes})
				if err != nil {
					t.Error(err)
					return
				}
				if rng.IntN(4) == 0 {
					pending.Abandon()
				} else {
					checkRows(t, pending, indexes)
				}
				pending.Release()
			}
		})
	}
	clients.Wait()
	if stats := l.Stats(); stats.Cache.Hits == 0 {
		t.Errorf("no request was served from the cache: %v", stats)
	}
	if _, err := l.Next(t.Context()); err == nil {
		t.Error("a loader of requests has delivered an epoch's batch")
	}
}

func checkRows(t *testing.T, pending *core.Pending, indexes []int64) {
	batch, failed, _ := pending.Wait(t.Context())
	for row, index := range indexes {
		if slices.Contains(failed, row) != (index == 3) {
			t.Errorf("of %v, the rows %v failed", indexes, failed)
		} else if index != 3 && record.Elements[int64](*batch.Get("x"))[4*row] != 3000*index+2 {
			t.Errorf("row %d of %v holds another sample", row, indexes)
		}
	}
}

func TestCloseEndsRequestsInWork(t *testing.T) {
	l, err := (&world{}).try(t, document(1000, "costly, {batch: 1}", skipAny), core.Options{Workers: 2, Optimize: "none"})
	check(t, err)
	var requests []*core.Pending
	for range 20 {
		pending, err := l.Submit(t.Context(), core.Request{Indexes: make([]int64, 200)})
		check(t, err)
		requests = append(requests, pending)
	}
	check(t, l.Close())
	for _, pending := range requests {
		batch, failed, _ := pending.Wait(t.Context())
		if (batch == nil) != (len(failed) == 200) {
			t.Errorf("%d rows failed, and the batch is %v", len(failed), batch)
		}
		pending.Release()
	}
}
