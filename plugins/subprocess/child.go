package subprocess

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// guardScript leads a plugin's process group. Its input ends when the engine does, however that
// happens, and it then takes the group with it. It therefore covers a plugin that is frozen or still
// importing, and the plugin's own children. Linux's parent-death signal would do none of the
// cleaning up, and follows the thread that started the child rather than the process.
const guardScript = `trap '' HUP INT TERM; read -r line; rm -rf -- "$1"; kill -s KILL 0`

// child is the operating system's side of a process, as a go-plugin runner.
type child struct {
	cmd       *exec.Cmd
	socketDir string
	socket    string // known from the handshake on
	output    *output
	handshake *io.PipeReader
	exited    chan struct{}

	mu     sync.Mutex
	group  int // 0 before the start, and once the id may have been reused
	killed bool
}

func newChild(config Config, memory *os.File, out *output) *child {
	cmd := exec.Command(config.Command[0], config.Command[1:]...)
	cmd.Dir, cmd.ExtraFiles = workFolder(config.Dir), []*os.File{memory}
	cmd.Stdout, cmd.Stderr = out, out
	cmd.WaitDelay = 200 * time.Millisecond // for output that a surviving grandchild keeps open
	c := &child{cmd: cmd, output: out, exited: make(chan struct{})}
	c.handshake, out.handshake = io.Pipe()
	return c
}

func (c *child) Start(context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.killed {
		return errClosed
	}
	guard := exec.Command("/bin/sh", "-c", guardScript, "cedar-engine-guard", c.socketDir)
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := guard.StdinPipe()
	if err != nil {
		return err
	}
	// With no shell there is no guard, and a plugin exits by itself when its stream ends.
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if guard.Start() == nil {
		c.cmd.SysProcAttr.Pgid = guard.Process.Pid
	}
	dismissGuard := func() {
		_ = lifeline.Close()
		_ = guard.Wait()
	}
	if err := c.cmd.Start(); err != nil {
		dismissGuard()
		return err
	}
	if c.group = c.cmd.SysProcAttr.Pgid; c.group == 0 {
		c.group = c.pid()
	}
	go func() {
		_ = c.cmd.Wait()
		c.kill()
		dismissGuard()
		c.output.close()
		close(c.exited)
	}()
	return nil
}

func (c *child) kill() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.group != 0 {
		_ = syscall.Kill(-c.group, syscall.SIGKILL)
		_ = c.cmd.Process.Kill() // It may have left the group.
	}
	c.group, c.killed = 0, true
}

func (c *child) pid() int { return c.cmd.Process.Pid }

// version is the protocol version in the child's handshake, or empty if it gave none.
func (c *child) version() string { return c.output.announced() }

// askForStack lets a hung plugin print where it is.
func (c *child) askForStack() {
	_ = c.cmd.Process.Signal(syscall.SIGUSR1)
	c.waitBriefly(100 * time.Millisecond)
}

func (c *child) waitBriefly(limit time.Duration) (exited bool) {
	select {
	case <-c.exited:
		return true
	case <-time.After(limit):
		return false
	}
}

// succeeded reports whether the child has ended with status 0.
func (c *child) succeeded() bool {
	return c.waitBriefly(2*time.Second) && c.cmd.ProcessState.Success()
}

// fate says what became of a child that is no longer connected.
func (c *child) fate() string {
	if !c.waitBriefly(2 * time.Second) {
		return "closed its connection"
	}
	status, _ := c.cmd.ProcessState.Sys().(syscall.WaitStatus)
	switch {
	case !status.Signaled():
		return fmt.Sprintf("exited with status %d", status.ExitStatus())
	case status.Signal() == syscall.SIGKILL:
		return "was killed, as happens when memory runs out"
	default:
		return fmt.Sprintf("died of signal %d (%v)", status.Signal(), status.Signal())
	}
}

// Stdout gives go-plugin only the handshake. It would take any first line for one, and stops
// reading, which blocks the plugin, at a later line of over 64 KiB.
func (c *child) Stdout() io.ReadCloser { return c.handshake }
func (c *child) Stderr() io.ReadCloser { return io.NopCloser(strings.NewReader("")) }

func (c *child) Name() string                    { return c.cmd.Path }
func (c *child) Diagnose(context.Context) string { return "" }

func (c *child) ID() string {
	if c.cmd.Process == nil {
		return ""
	}
	return strconv.Itoa(c.pid())
}

func (c *child) Wait(context.Context) error {
	<-c.exited
	return nil
}

func (c *child) Kill(context.Context) error {
	c.kill()
	return nil
}

func (c *child) PluginToHost(network, address string) (string, string, error) {
	c.socket = address
	return network, address, nil
}

func (c *child) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
