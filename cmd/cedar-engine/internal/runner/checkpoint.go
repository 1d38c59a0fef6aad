package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/cedar-engine/cedar-engine/internal/atomicfile"
)

// digestKey is a key that the run adds to the engine's checkpoint. It holds the hash of the batches
// so far, so that a resumed run ends with the digest of an unbroken one.
const digestKey = "digest_state"

func (r *runner) resume(ctx context.Context) error {
	if r.Checkpoint == "" {
		return nil
	}
	data, err := os.ReadFile(r.Checkpoint)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = r.loader.Restore(ctx, data, r.Strict)
	}
	if err != nil {
		return fmt.Errorf("cannot resume from %s: %w", r.Checkpoint, err)
	}
	epoch, batch := r.loader.Position()
	if epoch >= r.Epochs {
		r.Log.Warn(fmt.Sprintf("%s is already at epoch %d: to go on, raise --epochs past it", r.Checkpoint, epoch))
	} else {
		r.Log.Info(fmt.Sprintf("resuming at epoch %d, batch %d", epoch, batch))
	}
	if r.digest != nil && !r.resumeDigest(data) {
		r.Log.Warn("the checkpoint was saved without --digest, so the digest covers only this run")
	}
	return nil
}

func (r *runner) resumeDigest(checkpoint []byte) bool {
	var keys map[string]json.RawMessage
	var state []byte
	return json.Unmarshal(checkpoint, &keys) == nil && json.Unmarshal(keys[digestKey], &state) == nil &&
		r.digest.UnmarshalBinary(state) == nil
}

// save goes on after an interrupt, which is when it matters most.
func (r *runner) save(ctx context.Context) error {
	if r.Checkpoint == "" {
		return nil
	}
	data, err := r.loader.Checkpoint(context.WithoutCancel(ctx))
	if err == nil && r.digest != nil {
		data, err = r.withDigest(data)
	}
	if err == nil {
		err = atomicfile.Write(r.Checkpoint, data)
	}
	if err != nil {
		return fmt.Errorf("cannot save the checkpoint: %w", err)
	}
	r.saved = time.Now()
	return nil
}

func (r *runner) withDigest(checkpoint []byte) ([]byte, error) {
	var keys map[string]json.RawMessage
	if err := json.Unmarshal(checkpoint, &keys); err != nil {
		return nil, err
	}
	state, err := r.digest.MarshalBinary()
	if err != nil {
		return nil, err
	}
	if keys[digestKey], err = json.Marshal(state); err != nil {
		return nil, err
	}
	return json.Marshal(keys)
}
