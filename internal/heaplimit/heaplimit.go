// Package heaplimit keeps garbage from taking a process past its pipeline's memory budget.
package heaplimit

import (
	"os"
	"runtime/debug"
)

// least leaves room for what no budget counts, such as a listing, so that collections stay rare.
const least = 256 << 20

// Set makes the collector work harder as the heap nears the budget. Left alone it lets the heap double
// first. It affects the whole process, so it is for commands and not for the library. GOMEMLIMIT wins.
func Set(budget int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(max(budget, least))
	}
}
