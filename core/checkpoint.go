package core

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/internal/optimize"
)

const checkpointVersion = 1

// checkpoint is the stored form of a position. While steps are one-to-one and nothing was skipped, all
// ranks write the same one.
type checkpoint struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Epoch   int64  `json:"epoch"`
	Batch   int64  `json:"batch"`

	Seed    uint64 `json:"seed"`
	Samples int64  `json:"samples"`
	Data    string `json:"data"`
	Weights string `json:"weights,omitempty"`
	// Revisions has the commit that was read of each branch of the Hub.
	Revisions map[string]string `json:"revisions,omitempty"`
	// SourceRanks is the world size, if each rank's source holds only its own samples.
	SourceRanks   int            `json:"source_ranks,omitempty"`
	GlobalBatch   int64          `json:"global_batch"`
	StepsPerEpoch int64          `json:"steps_per_epoch,omitempty"`
	Steps         []stepIdentity `json:"steps"`
	Order         []string       `json:"any_order,omitempty"`

	// Runs are as the first start dealt the segments. A checkpoint that lacks them has one.
	feed.Runs

	Skipped []skipCount  `json:"skipped,omitempty"`
	Shares  []share      `json:"shares,omitempty"`
	Lanes   *storedLanes `json:"lanes,omitempty"`
	Replay  *replay      `json:"replay,omitempty"`
}

// skipCount holds for one place in one world; another layout starts its count anew.
type skipCount struct {
	Rank      int   `json:"rank"`
	WorldSize int   `json:"world_size"`
	Count     int64 `json:"count"`
}

// identity is a checkpoint that holds only what must match.
func (l *Loader) identity(r reading) checkpoint {
	samples := l.layout.Samples
	if l.streamed() {
		samples = 0 // An estimate identifies nothing.
	}
	var ranks int
	if l.written.Source.Info.PerRank {
		ranks = l.layout.World
	}
	return checkpoint{
		Format: "checkpoint", Version: checkpointVersion, Seed: l.setup.seed, Samples: samples, SourceRanks: ranks,
		Data: r.Fingerprint, Weights: l.weights, GlobalBatch: l.layout.GlobalBatch(), StepsPerEpoch: l.layout.StepsPerEpoch, Steps: l.steps(),
	}
}

// Checkpoint returns, as JSON, the position after the last delivered batch.
func (l *Loader) Checkpoint() ([]byte, error) { return l.CheckpointAt(l.Mark()) }

// Mark is where a loader stood, and what it had counted. Taking one copies no samples.
type Mark struct {
	Samples, Batches, Skipped int64

	at exec.Position
}

// Mark notes the position after the last delivered batch, for a caller that reads ahead of its own user.
func (l *Loader) Mark() Mark {
	l.mu.Lock()
	defer l.mu.Unlock()
	m := Mark{at: l.at()}
	m.Samples, m.Batches, m.Skipped = l.meters.Delivered()
	return m
}

// CheckpointAt is the checkpoint that the loader would have given when the mark was taken.
func (l *Loader) CheckpointAt(m Mark) ([]byte, error) {
	_, ordered, leave, err := l.enterOrdered(context.Background())
	if err != nil {
		return nil, err
	}
	defer leave()
	c, at := l.identity(l.reading), m.at
	c.Epoch, c.Batch, c.Order, c.Lanes = at.Epoch, at.Batch, optimize.GroupOrder(ordered.Plan), storeLanes(at, l.layout)
	if at.Skipped > 0 {
		c.Skipped = []skipCount{{l.layout.Rank, l.layout.World, at.Skipped}}
	}
	c.Shares, c.Runs, c.Revisions = ownShare(l.layout), l.layout.Runs, l.Revisions().All()
	return json.Marshal(c)
}

func decodeCheckpoint(data []byte) (checkpoint, error) {
	const largest = 1 << 40
	c := checkpoint{Runs: feed.Runs{Count: 1}}
	if err := decodeStored(data, "checkpoint", checkpointVersion, &c); err != nil {
		return c, err
	}
	if min(c.Epoch, c.Batch, c.GlobalBatch-1, int64(c.Count)) < 0 || max(c.Epoch, c.Batch, c.GlobalBatch) > largest || !c.Lanes.valid() || !c.Replay.valid(c) || !validShares(c.Shares) {
		return c, usage("the checkpoint is damaged: its position is out of range")
	}
	return c, nil
}

// differences says how now differs from the stored c.
func (c checkpoint) differences(now checkpoint) []string {
	differences := compareSteps(c.Steps, now.Steps)
	note := func(what string, was, is any) {
		if was != is {
			differences = append(differences, fmt.Sprintf("%s was %v and is now %v", what, was, is))
		}
	}
	note("the seed", c.Seed, now.Seed)
	note("the number of samples in the data", c.Samples, now.Samples)
	if c.Samples == now.Samples && c.Data != now.Data {
		differences = append(differences, "the data has changed")
	} else if len(differences) == 0 && c.Weights != now.Weights {
		differences = append(differences, "the samples' weights or classes have changed")
	}
	note("the global batch size (batch size times world size)", c.GlobalBatch, now.GlobalBatch)
	note("the world size, by which the source splits itself,", c.SourceRanks, now.SourceRanks)
	note("steps_per_epoch", c.StepsPerEpoch, now.StepsPerEpoch)
	return differences
}

// Restore moves to a checkpoint's position. It refuses one from other steps, data, seed or global batch
// size, unless strict is false; it then keeps the position in the data as nearly as it can. A branch of the Hub
// goes back to the checkpoint's commit.
func (l *Loader) Restore(data []byte, strict bool) error {
	c, err := decodeCheckpoint(data)
	if err != nil {
		return err
	}
	if err := l.returnTo(c, strict); err != nil {
		return err
	}
	if c.Replay != nil {
		return l.replay(c, strict)
	}
	return l.restore(c, strict)
}

func (l *Loader) restore(c checkpoint, strict bool) error {
	_, leave, err := l.enter(context.Background())
	if err != nil {
		return err
	}
	defer leave()
	return l.moveTo(c, strict)
}

func (l *Loader) moveTo(c checkpoint, strict bool) (err error) {
	reading := l.readingOf(c.Data)
	if differences := c.differences(l.identity(reading)); strict && len(differences) > 0 {
		return usage("the checkpoint does not fit this pipeline: %s. To keep its position anyway, pass strict=False in Python, or --strict=false to run",
			strings.Join(differences, "; "))
	}
	if c.Batch, err = c.batchOf(l.layout, strict); err != nil {
		return err
	}
	layout, at, err := l.resumeAt(c, reading)
	if err != nil {
		return err
	}
	if c.Batch == 0 && c.GlobalBatch != layout.GlobalBatch() {
		c.Runs = feed.Runs{}
	}
	layout = l.deal(layout, reading, c.Runs)
	ordered, err := l.reorder(layout, optimize.PinAnyOrder{Order: c.Order, By: "the checkpoint"})
	if err != nil && strict {
		return usage("%w", err)
	}
	l.stopExecutor()
	l.reading, l.layout, l.position, l.ordered = reading, layout, at, &ordered
	if err != nil {
		l.ordered = nil
	}
	return nil
}

func (l *Loader) resumeAt(c checkpoint, r reading) (feed.Layout, exec.Position, error) {
	layout, at := l.layout, exec.Position{Epoch: c.Epoch, Batch: c.Batch * c.GlobalBatch / l.layout.GlobalBatch()}
	for _, s := range c.Skipped {
		if s.Rank == layout.Rank && s.WorldSize == layout.World {
			at.Skipped = s.Count
		}
	}
	if (c.Lanes != nil) != (layout.Lanes > 0) && c.Batch > 0 {
		return layout, at, usage("the checkpoint's position cannot be kept, since only one of the two pipelines has steps that change counts")
	}
	if c.Lanes == nil || layout.Lanes == 0 {
		return layout, at, nil
	}
	if lanes := l.setup.doc.Lanes; lanes > 0 && lanes != c.Lanes.Count {
		return layout, at, usage("the checkpoint has %d lanes, but the document sets %d", c.Lanes.Count, lanes)
	}
	if c.Lanes.Count%layout.World != 0 {
		return layout, at, usage("the checkpoint's %d lanes cannot be shared among %d ranks. Resume on a number of ranks that divides them. "+
			"A job has a lane for each rank that it started with, unless the pipeline sets `lanes` (with_lanes) to more", c.Lanes.Count, layout.World)
	}
	layout, err := l.layOut(c.Lanes.Count)
	if err != nil {
		return layout, at, err
	}
	at.Batch = c.Batch
	err = c.Lanes.restore(&at, layout)
	if c.Data != r.Fingerprint || c.SourceRanks != l.identity(r).SourceRanks {
		// Offsets mean nothing in other shards, so the lanes count their way there.
		for i := range at.Lanes {
			at.Lanes[i].Window = nil
		}
	}
	return layout, at, err
}
