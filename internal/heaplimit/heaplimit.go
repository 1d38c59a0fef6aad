// Package heaplimit keeps garbage from taking a process past its pipeline's memory budget.
package heaplimit

import (
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	period = 200 * time.Millisecond
	// Garbage always has leastSlack bytes, or a slackShare-th of the live heap, so that collections stay rare.
	leastSlack = 32 << 20
	slackShare = 8
)

var (
	budget atomic.Int64
	start  sync.Once
)

// Set makes the collector work harder as the process nears the budget. Left alone it lets the heap double
// first, and knows nothing of the cache, batches and guests, which lie outside its heap. It affects the whole
// process, so it is for commands and not for the library. GOMEMLIMIT wins.
func Set(bytes int64) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	budget.Store(bytes)
	start.Do(func() {
		go func() {
			for ; ; time.Sleep(period) {
				debug.SetMemoryLimit(measure().limit(budget.Load()))
			}
		}()
	})
}

// usage is in bytes.
type usage struct {
	// needed is what the runtime would hold with no garbage.
	needed int64
	// outside is what the process holds beside the runtime's memory.
	outside int64
}

func (u usage) limit(budget int64) int64 {
	return max(budget-u.outside, u.needed+max(u.needed/slackShare, leastSlack))
}

func measure() usage {
	samples := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/gc/heap/live:bytes"},
	}
	metrics.Read(samples)
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	held := value(0) - value(1)
	return usage{needed: held - value(2) - value(3) + value(4), outside: max(resident()-held, 0)}
}

// resident leaves out mapped files, whose pages the system can drop. It is 0 where there is no /proc.
func resident() (bytes int64) {
	status, _ := os.ReadFile("/proc/self/status")
	for line := range strings.Lines(string(status)) {
		if name, value, _ := strings.Cut(line, ":"); name == "RssAnon" || name == "RssShmem" {
			var kib int64
			_, _ = fmt.Sscan(value, &kib) // What is no number counts as 0.
			bytes += kib << 10
		}
	}
	return bytes
}
