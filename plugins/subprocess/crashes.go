package subprocess

import (
	"log/slog"
	"slices"
	"sync"
	"time"
)

// retryTime is how long a crash has to happen again, in a process that may be slow to start.
const retryTime = 30 * time.Second

// crashLog shows a crashed process's last lines once. If the retry crashes alike, they are in the error that
// ends the run. If not, that error reaches nobody, and they are logged.
type crashLog struct {
	log *slog.Logger

	mu    sync.Mutex
	lines []string
	due   *time.Timer
}

func (c *crashLog) add(lines []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	repeated := slices.Equal(lines, c.lines)
	if c.due != nil && c.due.Stop() && !repeated {
		logLines(c.log, c.lines)
	}
	if c.lines = lines; !repeated && len(lines) > 0 {
		c.due = time.AfterFunc(retryTime, func() { logLines(c.log, lines) })
	}
}

func (c *crashLog) flush() { c.add(nil) }
