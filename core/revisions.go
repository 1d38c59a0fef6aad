package core

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
)

func newRevisions(commits ...map[string]string) *op.Revisions {
	revisions := &op.Revisions{}
	for _, some := range commits {
		revisions.Adopt(some)
	}
	return revisions
}

// Revisions are the commits that the loader reads. It never waits.
func (l *Loader) Revisions() *op.Revisions { return l.setup.revisions.Load() }

// RevisionsOf returns the commits that a checkpoint's run read, for Options.Revisions. A damaged one has none.
func RevisionsOf(data []byte) map[string]string {
	c, _ := decodeCheckpoint(data) // Restore reports that.
	return c.Revisions
}

// renewer is a set of Peers whose workers keep to the commits that they were told of.
type renewer interface {
	Renew(context.Context) error
}

// returnTo makes the loader read a checkpoint's commits. If the checkpoint does not fit those, nothing changes.
func (l *Loader) returnTo(c checkpoint, strict bool) error {
	ctx, leave, err := l.enter(context.Background())
	if err != nil {
		return err
	}
	defer leave()
	now := l.Revisions()
	moved := movedBranches(c.Revisions, now.All())
	if moved == "" {
		now.Adopt(c.Revisions) // A step that reads what its samples name may not have met these yet.
		return nil
	}
	if !l.stopExecutor() {
		return errHung
	}
	then := newRevisions(c.Revisions, now.All())
	then.Agree = now.Agree
	l.setup.revisions.Store(then)
	other := &Loader{setup: l.setup, catalog: l.catalog, cpu: l.cpu, pool: l.pool, meters: l.meters}
	if err := other.openData(ctx); err != nil {
		l.setup.revisions.Store(now)
		if !strict && ctx.Err() == nil {
			l.setup.options.Log.Warn("the checkpoint's commit cannot be read, so the run goes on with the later one: "+moved, "error", err)
			return nil
		}
		return usage("%s, and the checkpoint's commit cannot be read: %w. To keep its position in the later one, "+
			"pass strict=False in Python, or --strict=false to run", moved, err)
	}
	if err := other.moveTo(c, strict); err != nil {
		l.setup.revisions.Store(now)
		return errors.Join(err, other.closeData())
	}
	l.setup.options.Log.Info("going back to the checkpoint's commit: " + moved)
	err = l.closeData()
	l.takeData(other)
	if peers, ok := l.setup.options.Peers.(renewer); ok {
		err = errors.Join(err, peers.Renew(ctx))
	}
	return err
}

// takeData replaces all that rests on the source and the steps.
func (l *Loader) takeData(other *Loader) {
	l.dataset, l.order, l.weights, l.readings = other.dataset, other.order, other.weights, other.readings
	l.written, l.essential, l.saved, l.ordered = other.written, other.essential, other.saved, other.ordered
	l.reading, l.layout, l.position = other.reading, other.layout, other.position
	l.caching, l.indexing, l.deterministic = nil, nil, false
	l.running.Store(nil)
	if store := l.store.Swap(nil); store != nil {
		store.Close()
	}
}

// movedBranches describes those that have another commit in now, or is empty.
func movedBranches(then, now map[string]string) string {
	var moved []string
	for _, branch := range slices.Sorted(maps.Keys(then)) {
		if commit, ok := now[branch]; ok && commit != then[branch] {
			moved = append(moved, fmt.Sprintf("%s has moved from %s to %s", branch, then[branch], commit))
		}
	}
	return strings.Join(moved, ", ")
}
