package core

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/internal/feed"
)

// share is one rank's part of an exact pass, in which ranks need not keep step.
type share struct {
	Rank      int `json:"rank"`
	WorldSize int `json:"world_size"`
	// Batches is 0 with lanes, whose states say where a rank stands.
	Batches int64 `json:"batches,omitempty"`
	// Delivered is set by a merge, for a rank that is ahead of the checkpoint's own position.
	Delivered int64 `json:"delivered,omitempty"`
}

func ownShare(layout feed.Layout) []share {
	if !layout.Uneven || layout.World == 1 {
		return nil
	}
	batches, _ := layout.Batches()
	return []share{{Rank: layout.Rank, WorldSize: layout.World, Batches: batches}}
}

func validShares(shares []share) bool {
	return !slices.ContainsFunc(shares, func(s share) bool {
		return s.Rank < 0 || s.Rank >= s.WorldSize || s.Delivered < 0 || s.Delivered > min(s.Batches, 1<<40)
	})
}

// batchOf is the batch at which a rank goes on.
func (c checkpoint) batchOf(layout feed.Layout, strict bool) (int64, error) {
	batch := c.Batch
	for _, s := range c.Shares {
		switch {
		case s.Delivered == 0:
		case s.WorldSize == layout.World && layout.Uneven:
			if s.Rank == layout.Rank {
				batch = s.Delivered
			}
		case strict:
			return 0, usage("the checkpoint's %d ranks stood at different steps, so it needs that world size and even=False. "+
				"To go on from the slowest rank's step, pass strict=False in Python, or --strict=false to run", s.WorldSize)
		}
	}
	return batch, nil
}

// MergeCheckpoints joins the checkpoints that all ranks took at one step, into one that any rank can restore.
// In one exact pass the steps may differ, and some ranks may have ended it.
func MergeCheckpoints(states ...[]byte) ([]byte, error) {
	ranks, err := decodeRanks(states)
	if err != nil {
		return nil, err
	}
	merged := slices.MinFunc(ranks, func(a, b checkpoint) int {
		return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.Batch, b.Batch))
	})
	slowest := merged
	merged.Skipped, merged.Shares = nil, nil
	merged.Revisions = map[string]string{}
	if slowest.Lanes != nil {
		merged.Lanes = &storedLanes{Count: slowest.Lanes.Count}
	}
	for _, c := range ranks {
		if c.Epoch == slowest.Epoch+1 && c.Batch == 0 {
			c = c.atEndOfEpochBefore(slowest)
		}
		if c.Epoch != slowest.Epoch || (c.Batch != slowest.Batch && (!c.isExactPass() || !slowest.isExactPass())) {
			return nil, usage("one rank is at epoch %d, batch %d and another at epoch %d, batch %d; gather the state at the same step on all ranks",
				slowest.Epoch, slowest.Batch, c.Epoch, c.Batch)
		}
		if c.Lanes != nil && len(c.Lanes.States) == 0 && c.isExactPass() {
			c.Lanes = c.ownLanes(false)
		}
		merged.Batch = max(merged.Batch, c.Batch)
		maps.Copy(merged.Revisions, c.Revisions)
		merged.Skipped = append(merged.Skipped, c.Skipped...)
		if c.Lanes == nil {
			merged.Shares = append(merged.Shares, c.deliveredShares()...)
		}
		if err := merged.Lanes.merge(c.Lanes); err != nil {
			return nil, err
		}
	}
	merged.standAtSlowestShare()
	return json.Marshal(merged)
}

func decodeRanks(states [][]byte) ([]checkpoint, error) {
	if len(states) == 0 {
		return nil, usage("there are no checkpoints to merge")
	}
	ranks, commits := make([]checkpoint, len(states)), map[string]string{}
	for i, state := range states {
		c, err := decodeCheckpoint(state)
		if err != nil {
			return nil, err
		} else if c.Replay != nil {
			return nil, errMergeReplay
		}
		ranks[i] = c
		if moved := movedBranches(commits, c.Revisions); moved != "" {
			return nil, usage("the ranks read different commits, since %s between their starts; start again, with @COMMIT in the path", moved)
		}
		maps.Copy(commits, c.Revisions)
		if differences := ranks[0].differences(c); len(differences) > 0 || !slices.Equal(ranks[0].Order, c.Order) {
			return nil, usage("the ranks run different pipelines: %s", cmp.Or(strings.Join(differences, "; "), "any_order differs"))
		}
		if c.Runs != ranks[0].Runs {
			return nil, usage("the ranks did not start together, and have divided the data in different ways; load one rank's checkpoint on all of them")
		}
	}
	return ranks, nil
}

// isExactPass reports whether ranks may take different numbers of steps.
func (c checkpoint) isExactPass() bool {
	return len(c.Shares) > 0 || (c.Lanes != nil && c.StepsPerEpoch == 0)
}

// atEndOfEpochBefore restates the start of an epoch as the end of the one that a slower rank is in.
// It changes nothing if the ranks keep step, and that rank has batches left.
func (c checkpoint) atEndOfEpochBefore(slower checkpoint) checkpoint {
	switch {
	case len(c.Shares) > 0 && c.Lanes == nil:
		c.Batch = slices.MaxFunc(c.Shares, func(a, b share) int { return cmp.Compare(a.Batches, b.Batches) }).Batches
	case len(c.Shares) > 0:
		c.Batch, c.Lanes = slower.Batch, c.ownLanes(true)
	case c.StepsPerEpoch > 0 && slower.Batch == c.StepsPerEpoch,
		c.StepsPerEpoch == 0 && c.Lanes == nil && slower.Batch*c.GlobalBatch >= c.Samples:
		c.Batch = slower.Batch
	default:
		return c
	}
	c.Epoch = slower.Epoch
	return c
}

// ownLanes lists a rank's lanes at the start or the end of a pass, where its checkpoint has none of their states.
func (c checkpoint) ownLanes(ended bool) *storedLanes {
	const most = 1 << 16 // A damaged count must not fill the memory.
	lanes := &storedLanes{Count: c.Lanes.Count}
	if len(c.Shares) != 1 || lanes.Count > most {
		return lanes
	}
	layout := feed.Layout{Rank: c.Shares[0].Rank, World: c.Shares[0].WorldSize, Lanes: lanes.Count}
	for id, end := layout.OwnLanes(); id < end; id++ {
		lanes.States = append(lanes.States, storedLane{ID: id, Flushed: ended})
	}
	return lanes
}

func (c checkpoint) deliveredShares() []share {
	shares := slices.Clone(c.Shares)
	for i, s := range shares {
		shares[i].Delivered = min(max(s.Delivered, c.Batch), s.Batches)
	}
	return shares
}

// standAtSlowestShare makes the position that of the slowest rank with batches left, and keeps only how far others are past it.
func (c *checkpoint) standAtSlowestShare() {
	for _, s := range c.Shares {
		if s.Delivered < s.Batches {
			c.Batch = min(c.Batch, s.Delivered)
		}
	}
	for i, s := range c.Shares {
		if s.Delivered <= c.Batch {
			c.Shares[i].Delivered = 0
		}
	}
}
