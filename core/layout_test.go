package core_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
)

func mustBeRefused(t *testing.T, err error, words ...string) {
	t.Helper()
	_, refused := errors.AsType[*pipeline.Error](err)
	for _, word := range words {
		if !refused || !strings.Contains(err.Error(), word) {
			t.Errorf("got %v, want a refusal with %q", err, word)
		}
	}
}

func TestAGoProgramTakesItsRankFromTheEnvironment(t *testing.T) {
	text := document(24, "shuffle, {batch: 4}")
	whole := digest(epoch(t, open(t, text, core.Options{}))...)
	second := digest(epoch(t, open(t, text, core.Options{Rank: 1, WorldSize: 3}))...)
	t.Setenv("RANK", "1")
	t.Setenv("WORLD_SIZE", "3")
	if digest(epoch(t, open(t, text, core.Options{}))...) != second {
		t.Error("the variables did not give rank 1 of 3")
	}
	if digest(epoch(t, open(t, text, core.Options{WorldSize: 1}))...) != whole {
		t.Error("a world of one did not read everything")
	}
}

func TestAGoProgramAmongSlurmsTasksMustSayWhatItIs(t *testing.T) {
	text := document(24, "{batch: 4}")
	alone := open(t, text, core.Options{}).Stats()
	t.Setenv("SLURM_STEP_NUM_TASKS", "4")
	t.Setenv("SLURM_STEP_TASKS_PER_NODE", "4")
	_, err := new(world).try(t, text, core.Options{})
	mustBeRefused(t, err, "Options.Rank", "WorldSize: 1")
	if task := open(t, text, core.Options{WorldSize: 1}).Stats(); task.MemoryBudget > alone.MemoryBudget/3 {
		t.Errorf("one of 4 tasks takes %d bytes of %d", task.MemoryBudget, alone.MemoryBudget)
	}
}

func TestLoadersThatCountRanksDifferentlyHaveOneBudget(t *testing.T) {
	shared := share(t, core.Quota{})
	text := document(24, "{batch: 4}")
	whole := open(t, text, core.Options{Shared: shared}).Stats().MemoryBudget
	open(t, text, core.Options{Shared: shared, WorldSize: 7, LocalRanks: 7})
	open(t, text, core.Options{Shared: shared, WorldSize: 3})
	if budget := shared.Usage().MemoryBudget; budget != whole {
		t.Errorf("the budget grew from %d to %d", whole, budget)
	}
}

func TestDropLastMayNotDropEverything(t *testing.T) {
	const batch = "{batch: {size: 8, drop_last: true}}"
	for _, o := range []core.Options{{WorldSize: 2}, {WorldSize: 2, Uneven: true}} {
		_, err := new(world).try(t, document(15, batch), o)
		mustBeRefused(t, err, "15 samples", "global batch of 16", "Remove drop_last")
	}
	if got := len(epoch(t, open(t, document(16, batch), core.Options{WorldSize: 2}))); got != 1 {
		t.Errorf("exactly one batch gave %d", got)
	}
	if got := len(epoch(t, open(t, document(5, batch), core.Options{StepsPerEpoch: 3}))); got != 3 {
		t.Errorf("an endless stream gave %d batches", got)
	}
	_, err := open(t, document(8, "noise, keep_x, "+batch), core.Options{}).Next(t.Context())
	mustBeRefused(t, err, "do not fill one batch of 8", "Remove drop_last")
}
