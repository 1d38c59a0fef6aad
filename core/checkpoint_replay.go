package core

import (
	"context"
	"io"
)

// mostReplayed keeps a damaged checkpoint from running without end.
const mostReplayed = 1 << 16

var errMergeReplay = usage("a rank took its checkpoint after it had lost its server or its engine; restore it on that rank, and then gather the state")

// replay marks the checkpoint of a client that has lost its engine or server. Such a client knows its position, but has
// the rest of the checkpoint only as it was a moment earlier, at this epoch and batch.
type replay struct {
	Epoch int64 `json:"epoch"`
	Batch int64 `json:"batch"`
}

func (r *replay) valid(c checkpoint) bool {
	return r == nil || min(r.Epoch, r.Batch) >= 0 && r.Epoch <= c.Epoch && r.Batch <= 1<<40
}

// replay restores the earlier position, and makes the batches since then again only to drop them. If that
// fails, the loader stays where it was, as after any other refusal.
func (l *Loader) replay(c checkpoint, strict bool) error {
	l.mu.Lock()
	reading, layout, position, ordered := l.reading, l.layout, l.at(), l.ordered
	l.mu.Unlock()
	earlier := c
	earlier.Epoch, earlier.Batch = c.Replay.Epoch, c.Replay.Batch
	if err := l.restore(earlier, strict); err != nil {
		return err
	}
	if c.Lanes == nil {
		c.Batch = c.Batch * c.GlobalBatch / layout.GlobalBatch()
	}
	err := l.dropUntil(c.Epoch, c.Batch)
	if err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.stopExecutor()
		l.reading, l.layout, l.position, l.ordered = reading, layout, position, ordered
	}
	return err
}

func (l *Loader) dropUntil(lastEpoch, lastIndex int64) error {
	for range mostReplayed {
		epoch, index := l.Position()
		if epoch > lastEpoch || epoch == lastEpoch && index >= lastIndex {
			return nil
		}
		batch, err := l.Next(context.Background())
		if err == nil {
			batch.Release()
		} else if err != io.EOF {
			return err
		} else if next, _ := l.Position(); next == epoch {
			return nil // The loader's last epoch is over.
		}
	}
	return usage("the checkpoint is damaged: its position is out of range")
}
