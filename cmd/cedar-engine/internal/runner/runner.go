// Package runner drives a loader for `cedar-engine run`: it counts, writes and checkpoints batches.
package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/cedar-engine/cedar-engine/cmd/cedar-engine/internal/npz"
	"github.com/cedar-engine/cedar-engine/cmd/cedar-engine/internal/progress"
	"github.com/cedar-engine/cedar-engine/engine"
)

// ErrInterrupted means that the run's context ended. All batches before that were handled.
var ErrInterrupted = errors.New("interrupted")

// Loader is a pipeline in this process or on a server. Its methods mean what those of engine.Loader do.
type Loader interface {
	// Next's batch goes to Release before the next call.
	Next(context.Context) (*engine.Batch, error)
	Release(*engine.Batch)
	Position() (epoch, batch int64)
	Len() (batches int64, known bool)
	Checkpoint(context.Context) ([]byte, error)
	Restore(ctx context.Context, state []byte, strict bool) error
	Stats(context.Context) (engine.Stats, error)
}

// Options say how far to run and what to keep.
type Options struct {
	Epochs     int64 // run until this many are complete, those before a resume included
	MaxBatches int64 // of this run
	Out        string
	// Rank and WorldSize tell whose batches Out holds.
	Rank, WorldSize int
	Checkpoint      string
	Strict          bool // refuses a checkpoint that does not fit the pipeline
	SaveEvery       time.Duration
	Digest          bool
	Started         Clock // the summary's times count from here
	Bar             *progress.Bar
	Log             *slog.Logger
}

type runner struct {
	Options
	loader  Loader
	digest  *engine.Digest // nil unless asked for
	saved   time.Time
	summary Summary
	// unwritten means that the loader has delivered a batch that is not in Out. A checkpoint would
	// then skip that batch.
	unwritten bool
}

// Run resumes from the checkpoint if there is one, and runs to the end. After an error the summary
// counts what came before it.
func Run(ctx context.Context, loader Loader, options Options) (Summary, error) {
	r := &runner{Options: options, loader: loader, summary: Summary{Epochs: []Epoch{}}}
	if err := r.prepare(ctx); err != nil {
		return r.summary, err
	}
	var err error
	for err == nil && !r.finished() {
		err = r.runEpoch(ctx)
	}
	if err != nil && ctx.Err() != nil && !r.unwritten {
		err = ErrInterrupted
	}
	if !r.unwritten {
		// A job that a server has ended fails the save for the same reason.
		if saveErr := r.save(ctx); err == nil || !errors.Is(saveErr, err) {
			err = errors.Join(err, saveErr)
		}
	}
	r.summary.setTimes(r.Started)
	if r.digest != nil {
		r.summary.Digest = new(r.digest.String())
	}
	return r.summary, err
}

func (r *runner) prepare(ctx context.Context) error {
	if r.Digest {
		r.digest = engine.NewDigest()
	}
	if err := r.prepareOut(); err != nil {
		return err
	}
	if err := r.resume(ctx); err != nil {
		return err
	}
	return r.save(ctx) // A path that cannot be written fails now, not after the work.
}

func (r *runner) finished() bool {
	epoch, _ := r.loader.Position()
	return epoch >= r.Epochs || r.summary.Batches >= r.MaxBatches
}

func (r *runner) runEpoch(ctx context.Context) (err error) {
	number, first := r.loader.Position()
	epoch, started := Epoch{Epoch: number}, Now()
	length, _ := r.loader.Len()
	defer func() {
		r.Bar.Clear()
		epoch.setTimes(started)
		// The loader also counts the skips of a batch that lost all its samples.
		if stats, statsErr := r.stats(ctx); statsErr == nil {
			epoch.Skipped = stats.Skipped - r.summary.Skipped
			r.summary.Skipped, r.summary.RemoteSamples, r.summary.Retries = stats.Skipped, stats.RemoteSamples, stats.Retries
		} else if err == nil {
			err = statsErr
		}
		// A checkpoint from an epoch's last batch resumes with nothing left of it.
		if first == 0 || epoch.Batches+epoch.Skipped > 0 {
			r.summary.Epochs = append(r.summary.Epochs, epoch)
		}
	}()
	for !r.finished() {
		// Next may prefer a batch that is ready to a context that has ended.
		if err := ctx.Err(); err != nil {
			return err
		}
		batch, err := r.loader.Next(ctx)
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
		if err := r.handle(ctx, batch, &epoch); err != nil {
			return err
		}
		r.Bar.Update(progress.State{
			Epoch: number, Batch: first + epoch.Batches, Batches: length,
			Done: epoch.Batches, Samples: epoch.Samples, Elapsed: time.Since(started.wall),
		})
	}
	return nil
}

// stats gives a server a moment to answer even after an interrupt, for the summary's sake.
func (r *runner) stats(ctx context.Context) (engine.Stats, error) {
	if ctx.Err() != nil {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer stop()
	}
	return r.loader.Stats(ctx)
}

func (r *runner) handle(ctx context.Context, batch *engine.Batch, epoch *Epoch) error {
	defer r.loader.Release(batch)
	if r.Out != "" {
		name := fmt.Sprintf("e%03d-b%06d.npz", batch.Epoch, batch.Index)
		if err := npz.WriteFile(filepath.Join(r.Out, name), batch.Fields); err != nil {
			r.unwritten = true
			return fmt.Errorf("cannot write %s: %w", name, err)
		}
	}
	if r.digest != nil {
		r.digest.Add(batch)
	}
	epoch.add(batch)
	r.summary.add(batch)
	if r.Checkpoint != "" && time.Since(r.saved) >= r.SaveEvery {
		return r.save(ctx)
	}
	return nil
}
