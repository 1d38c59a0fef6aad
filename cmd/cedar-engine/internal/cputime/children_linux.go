package cputime

import (
	"os"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// tick is the unit of /proc/PID/stat, which Linux fixes whatever its own clock's rate.
const tick = 10 * time.Millisecond

func runningChildren() (total time.Duration) {
	noChildren := unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == unix.ECHILD
	if noChildren {
		return 0
	}
	children := map[int][]procfs.ProcStat{}
	processes, _ := procfs.AllProcs() // What cannot be read is not counted.
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], stat)
		}
	}
	for queue := children[os.Getpid()]; len(queue) > 0; queue = queue[1:] {
		p := queue[0]
		total += time.Duration(int(p.UTime+p.STime)+p.CUTime+p.CSTime) * tick
		queue = append(queue, children[p.PID]...)
		delete(children, p.PID) // The list is no snapshot, so a reused id could make a loop.
	}
	return total
}
