package exec

import (
	"slices"
	"sync/atomic"

	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/op"
)

// openShards is how many shards a lane that shuffles reads at once: enough to mix shards that are
// sorted by class.
const openShards = 8

// Window is the next segment of each shard that a lane has open. It decides all that the lane reads
// from there on. Checkpoints store it as JSON.
type Window struct {
	// First counts the lane's samples before the window, and Dealt the shards that it has opened.
	First int64 `json:"first"`
	Dealt int64 `json:"dealt"`
	// Pass is that of all the open shards, so that no window holds a sample twice.
	Pass int64   `json:"pass"`
	Open []Place `json:"open"`
}

// Place is where a segment starts.
type Place struct {
	Shard  int   `json:"shard"`
	Offset int64 `json:"offset"`
}

// Precedes reports whether a lane can have come from the window to that count of samples.
func (w *Window) Precedes(read int64) bool {
	return min(w.First, w.Dealt, w.Pass) >= 0 && w.First <= read && w.Dealt < 1<<40 && len(w.Open) <= openShards &&
		!slices.ContainsFunc(w.Open, func(p Place) bool { return p.Shard < 0 || p.Offset < 0 })
}

// window is the samples of a Window, in the order of their use.
type window struct {
	start  *Window
	items  []*op.Item
	arenas []*memory.Arena
	users  atomic.Int32 // whoever read it, and the parcels that are cut from it
}

func (w *window) end() int64 { return w.start.First + int64(len(w.items)) }

func (w *window) size() (bytes int64) {
	for _, it := range w.items {
		bytes += int64(it.Size())
	}
	return bytes
}

func (w *window) release() {
	if w.users.Add(-1) == 0 {
		for _, a := range w.arenas {
			a.Reset()
		}
	}
}
