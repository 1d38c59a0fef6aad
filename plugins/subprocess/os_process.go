package subprocess

import (
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"
)

// osProcess is the operating system's side of a process, however it was started.
type osProcess struct {
	output *output
	exited chan struct{}
	status syscall.WaitStatus // known once exited is closed

	mu     sync.Mutex
	handle *os.Process // nil before the start, and for steps that run in the caller
	group  int         // 0 before the start, and once the id may have been reused
	killed bool
}

func newOSProcess(out *output) *osProcess {
	return &osProcess{output: out, exited: make(chan struct{})}
}

func (p *osProcess) kill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.group != 0 {
		_ = syscall.Kill(-p.group, syscall.SIGKILL)
		_ = p.handle.Kill() // It may have left the group.
	}
	p.group, p.killed = 0, true
}

// pid is 0 where there is no process of the plugin's own.
func (p *osProcess) pid() int {
	if p.handle == nil {
		return 0
	}
	return p.handle.Pid
}

// askForStack lets a hung plugin print where it is.
func (p *osProcess) askForStack() {
	if p.handle != nil {
		_ = p.handle.Signal(syscall.SIGUSR1)
		p.waitBriefly(100 * time.Millisecond)
	}
}

func (p *osProcess) waitBriefly(limit time.Duration) (exited bool) {
	select {
	case <-p.exited:
		return true
	case <-time.After(limit):
		return false
	}
}

// succeeded reports whether the process has ended with status 0.
func (p *osProcess) succeeded() bool { return p.waitBriefly(2*time.Second) && p.status == 0 }

// fate says what became of a process that is no longer connected.
func (p *osProcess) fate() string {
	switch {
	case !p.waitBriefly(2 * time.Second):
		return "closed its connection"
	case !p.status.Signaled():
		return fmt.Sprintf("exited with status %d", p.status.ExitStatus())
	case p.status.Signal() == syscall.SIGKILL:
		return "was killed, as happens when memory runs out"
	default:
		return fmt.Sprintf("died of signal %d (%v)", p.status.Signal(), p.status.Signal())
	}
}
