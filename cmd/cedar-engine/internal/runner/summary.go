package runner

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/cedar-engine/cedar-engine/cmd/cedar-engine/internal/cputime"
	"github.com/cedar-engine/cedar-engine/engine"
)

// Summary is the result of a run. Its JSON form is what `run --json` prints.
type Summary struct {
	Counts
	Digest *string `json:"digest"`
	Epochs []Epoch `json:"epochs"`
	// RemoteSamples were computed by remote workers, and Retries is how often work was done again after a fault.
	RemoteSamples int64 `json:"remote_samples"`
	Retries       int64 `json:"retries"`
}

// Epoch is the part of a run that fell in one epoch.
type Epoch struct {
	Epoch int64 `json:"epoch"`
	Counts
}

// Counts are the work done in a span of time. Samples leaves out padding.
type Counts struct {
	Samples    int64   `json:"samples"`
	Batches    int64   `json:"batches"`
	Skipped    int64   `json:"skipped"`
	Seconds    float64 `json:"seconds"`
	CPUSeconds float64 `json:"cpu_seconds"`
}

// Clock is a moment in both wall time and CPU time.
type Clock struct {
	wall time.Time
	cpu  time.Duration
}

// Now reads the clocks.
func Now() Clock { return Clock{time.Now(), cputime.Total()} }

func (c *Counts) add(batch *engine.Batch) {
	c.Batches++
	c.Samples += int64(batch.Size)
}

func (c *Counts) setTimes(since Clock) {
	now := Now()
	c.Seconds, c.CPUSeconds = now.wall.Sub(since.wall).Seconds(), max(now.cpu-since.cpu, 0).Seconds()
}

func (c Counts) describe() string {
	text := fmt.Sprintf("%s in %s, %.2f s: %s samples/s", count(c.Samples, "sample", "samples"),
		count(c.Batches, "batch", "batches"), c.Seconds, humanize.Comma(int64(float64(c.Samples)/max(c.Seconds, 1e-6))))
	if c.Samples > 0 {
		text += fmt.Sprintf(", %.3g ms of CPU each", 1000*c.CPUSeconds/float64(c.Samples))
	}
	if c.Skipped > 0 {
		text += fmt.Sprintf(", %s skipped", humanize.Comma(c.Skipped))
	}
	return text
}

func count(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return humanize.Comma(n) + " " + many
}

// String is what `run` prints.
func (s Summary) String() string {
	var out strings.Builder
	if len(s.Epochs) > 1 {
		for _, e := range s.Epochs {
			fmt.Fprintf(&out, "epoch %d: %s\n", e.Epoch, e.describe())
		}
	}
	out.WriteString(s.describe())
	if s.RemoteSamples > 0 {
		fmt.Fprintf(&out, ", %s on remote workers", humanize.Comma(s.RemoteSamples))
	}
	if s.Retries > 0 {
		out.WriteString(", " + count(s.Retries, "retry", "retries"))
	}
	out.WriteString("\n")
	if s.Digest != nil {
		out.WriteString("digest " + *s.Digest + "\n")
	}
	return out.String()
}
