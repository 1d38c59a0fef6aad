package cputime

import (
	"bytes"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// tick is the unit of /proc/PID/stat, which Linux fixes whatever its own clock's rate.
const tick = 10 * time.Millisecond

func runningChildren() (total time.Duration) {
	noChildren := unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == unix.ECHILD
	if noChildren {
		return 0
	}
	children := processesByParent()
	for queue := children[os.Getpid()]; len(queue) > 0; queue = queue[1:] {
		total += queue[0].used
		queue = append(queue, children[queue[0].pid]...)
		delete(children, queue[0].pid) // The list is no snapshot, so a reused id could make a loop.
	}
	return total
}

type process struct {
	pid  int
	used time.Duration // with that of the children that it has waited for
}

func processesByParent() map[int][]process {
	children := map[int][]process{}
	names, _ := os.ReadDir("/proc")
	for _, name := range names {
		pid, err := strconv.Atoi(name.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + name.Name() + "/stat")
		// These follow the command's name, which may itself hold spaces and brackets.
		const parent, firstTime, times = 1, 11, 4
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) < firstTime+times {
			continue
		}
		p := process{pid: pid}
		for _, field := range fields[firstTime : firstTime+times] {
			ticks, _ := strconv.Atoi(string(field))
			p.used += time.Duration(ticks) * tick
		}
		parentID, _ := strconv.Atoi(string(fields[parent]))
		children[parentID] = append(children[parentID], p)
	}
	return children
}
