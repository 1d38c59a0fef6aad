package fair

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// process is one that the watchdog has taken charge of.
type process struct {
	// handle holds a pidfd, so that no signal can reach a later process with the same id.
	handle *os.Process
	dir    string
	// wakers resume the process when they are closed.
	wakers  [2]int
	threads []int
	// own is its CPU time, and reaped that of the children that it has waited for.
	own, reaped time.Duration
}

func adopt(pid int) (*process, error) {
	handle, err := os.FindProcess(pid)
	if err != nil {
		return nil, err
	}
	p := &process{handle: handle, dir: procDir(pid), threads: []int{pid}}
	if err = handle.Signal(unix.Signal(0)); err == nil {
		p.wakers, err = resumeOnClose(pid)
	}
	if err != nil {
		_ = handle.Release()
		return nil, err
	}
	return p, nil
}

// resumeOnClose makes a pipe whose closing has the kernel send SIGCONT to a process. So nothing stays
// paused however this process dies. Whichever end is closed first signals through the other.
func resumeOnClose(pid int) (ends [2]int, err error) {
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return ends, err
	}
	for _, fd := range ends {
		for _, setting := range [][2]int{{unix.F_SETOWN, pid}, {unix.F_SETSIG, int(unix.SIGCONT)}, {unix.F_SETFL, unix.O_ASYNC}} {
			if _, err := unix.FcntlInt(uintptr(fd), setting[0], setting[1]); err != nil {
				return ends, errors.Join(err, unix.Close(ends[0]), unix.Close(ends[1]))
			}
		}
	}
	return ends, nil
}

func (p *process) release() {
	_, _, _ = unix.Close(p.wakers[0]), unix.Close(p.wakers[1]), p.handle.Release()
}

func (p *process) gone() bool { return p.handle.Signal(unix.Signal(0)) != nil }

// cpu reads the process's CPU clock, which costs one system call and counts nanoseconds.
func (p *process) cpu() time.Duration {
	const schedulerClock = 2
	var now unix.Timespec
	if unix.ClockGettime(int32(^p.handle.Pid<<3|schedulerClock), &now) == nil {
		p.own = time.Duration(now.Nano())
	}
	return p.own + p.reaped
}

// rescan lists the process's threads anew, and returns the ids of its children.
func (p *process) rescan() (children []int) {
	if s, ok := parseStat(readProc(p.dir + "/stat")); ok {
		p.reaped = s.reaped
	}
	p.threads = p.threads[:0]
	entries, _ := os.ReadDir(p.dir + "/task")
	for _, entry := range entries {
		p.threads = appendIDs(p.threads, entry.Name())
		children = appendIDs(children, readProc(p.dir+"/task/"+entry.Name()+"/children"))
	}
	return children
}

// ready counts the threads that run or wait for a core, up to a number that is enough to know.
func (p *process) ready(enough int) (n int) {
	for i := 0; i < len(p.threads) && n < enough; i++ {
		if s, _ := parseStat(readProc(p.dir + "/task/" + strconv.Itoa(p.threads[i]) + "/stat")); s.ready {
			// Those that were ready tend to stay so, and are then found first.
			p.threads[n], p.threads[i] = p.threads[i], p.threads[n]
			n++
		}
	}
	return n
}

func (p *process) memory() (private, shared int64) {
	status := readProc(p.dir + "/status")
	return (number(status, "RssAnon:") + number(status, "VmSwap:")) << 10, number(status, "RssShmem:") << 10
}

func procDir(pid int) string { return "/proc/" + strconv.Itoa(pid) }

// readProc takes half the system calls of os.ReadFile, which tells at several hundred files a second.
func readProc(path string) string {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var page [4096]byte
	var text string
	for {
		n, _ := unix.Read(fd, page[:])
		if text += string(page[:max(n, 0)]); n < len(page)/2 {
			return text
		}
	}
}

func appendIDs(ids []int, text string) []int {
	for field := range strings.FieldsSeq(text) {
		if id, err := strconv.Atoi(field); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

type stat struct {
	ready bool
	// forked is set until the process has run a program of its own.
	forked bool
	reaped time.Duration
}

// parseStat reads /proc/PID/stat. A process chooses its name, which may hold spaces and brackets.
func parseStat(text string) (s stat, ok bool) {
	const state, flags, childUser, childSystem = 0, 6, 13, 14
	const forkedFlag, tick = 0x40, 10 * time.Millisecond
	at := 0
	for field := range strings.FieldsSeq(text[strings.LastIndexByte(text, ')')+1:]) {
		switch at {
		case state:
			s.ready = field == "R"
		case flags:
			n, _ := strconv.ParseUint(field, 10, 32)
			s.forked = n&forkedFlag != 0
		case childUser, childSystem:
			n, _ := strconv.ParseUint(field, 10, 38)
			s.reaped += time.Duration(n) * tick
		}
		if at++; at > childSystem {
			return s, true
		}
	}
	return stat{}, false
}
