package core

import (
	"os"

	"github.com/cedar-engine/cedar-engine/internal/launcher"
)

// RankFromEnv returns what Options with no rank come to: RANK and WORLD_SIZE, else 0 and 1, and the ranks
// that the launcher has put on this machine, else 1.
func RankFromEnv() (rank, worldSize, localRanks int, err error) {
	layout, err := Options{}.findLayout()
	return layout.Rank, layout.WorldSize, max(layout.LocalRanks, 1), err
}

// findLayout completes the options from this process's variables.
func (o Options) findLayout() (launcher.Layout, error) {
	request := launcher.Request{Environ: os.Environ()}
	if o.WorldSize != 0 {
		request.WorldSize = &o.WorldSize
	}
	if o.WorldSize != 0 || o.Rank != 0 {
		request.Rank = &o.Rank
	}
	layout, err := launcher.Find(request, launcher.InGo)
	if err != nil {
		return layout, usage("%w", err)
	}
	if o.LocalRanks > 0 {
		layout.LocalRanks = o.LocalRanks
	}
	return layout, nil
}
