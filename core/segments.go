package core

import (
	"path/filepath"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/internal/shuffle"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/storage"
)

// reading is one way to cut the source into segments: its own, or an alternative that a checkpoint asks for.
type reading struct {
	op.Alternative
	segments *feed.Segments // nil if all samples are read by index
}

// openSegments is for the fields that a source wants. It loads nothing yet.
func (s *Setup) openSegments(dataset op.Dataset, extents []op.Extent, source plan.Source, retried func()) (*feed.Segments, error) {
	return feed.Open(feed.Config{
		Dataset: dataset, Extents: extents, Want: source.Wants, Budget: s.budget,
		SpillDir: filepath.Join(storage.CacheDir(), "blocks"), Retried: retried, Log: s.options.Log,
		Seed: s.seed, Rank: s.options.Rank, WorldSize: s.options.WorldSize,
	})
}

func (l *Loader) openReadings() error {
	source := l.essential.Plan.Source
	own := op.Alternative{Fingerprint: source.Info.Fingerprint, Segments: source.Info.Segments}
	for _, a := range slices.Concat([]op.Alternative{own}, source.Info.Alternatives) {
		segments, err := l.setup.openSegments(l.dataset, a.Segments, source, l.meters.Retried)
		if err != nil {
			return source.Written.Wrap(err)
		}
		l.readings = append(l.readings, reading{a, segments})
	}
	l.reading = l.readings[0]
	return nil
}

// readingOf is the one that a checkpoint of that data was taken with, or else the source's own.
func (l *Loader) readingOf(fingerprint string) reading {
	at := slices.IndexFunc(l.readings, func(r reading) bool { return r.Fingerprint == fingerprint })
	return l.readings[max(at, 0)]
}

// reader gives any sample of the source.
func (l *Loader) reader() op.Dataset { return l.reading.segments.Reader(l.dataset) }

// orderOf is the pipeline's order for a reading, as a layout deals it.
func (l *Loader) orderOf(r reading, layout feed.Layout) shuffle.Order {
	order := l.order
	order.Info.Segments, order.Deal = r.Segments, layout.Deal()
	return order
}

// deal gives a layout the runs of a checkpoint, or runs of its own if those do not fit it.
func (l *Loader) deal(layout feed.Layout, r reading, runs feed.Runs) feed.Layout {
	layout.Runs = feed.Runs{Count: 1}
	if l.orderOf(r, layout).CanDeal() {
		layout.Runs = layout.Fit(runs)
	}
	return layout
}

// closeSegments reports whether all loads have ended.
func (l *Loader) closeSegments() bool {
	return !slices.ContainsFunc(l.readings, func(r reading) bool { return !exec.Returns(r.segments.Close) })
}
