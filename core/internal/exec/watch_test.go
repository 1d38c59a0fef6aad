package exec

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/internal/shuffle"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// hung is a source whose reads return only once something has been logged.
type hung chan string

func (h hung) Write(line []byte) (int, error) {
	h <- string(line)
	return len(line), nil
}

func (hung) Info() op.DatasetInfo { return op.DatasetInfo{Len: 1, Metadata: []string{"label"}} }
func (hung) Close() error         { return nil }

func (h hung) Read(_ context.Context, c *op.Chunk, want func(string) bool) error {
	if c.Items[0].Key = "n02/dog.jpg"; want("image") {
		c.Items[0].Key = <-h
	}
	return nil
}

func TestAStallLogsItsStepAndFile(t *testing.T) {
	source, pool := make(hung), &memory.Pool{}
	e := New(Config{
		Order: shuffle.Order{Info: source.Info()}, Layout: feed.Layout{Samples: 1, Size: 1, World: 1}, Workers: 1, StallAfter: 10 * time.Millisecond,
		Budget: &memory.Budget{}, Pool: pool, Allocator: pool, CPU: make(Cores, 1), Meters: &Meters{}, Log: slog.New(slog.NewTextHandler(source, nil)),
	}, Program{Plan: &plan.Plan{}, Dataset: source}, Position{})
	defer e.Close()
	b, err := e.Next(context.Background())
	if err != nil || !strings.Contains(b.Key, "stalled") || !strings.Contains(b.Key, "step=source") || !strings.Contains(b.Key, "n02/dog.jpg") {
		t.Errorf("logged %+v, %v", b, err)
	}
}
