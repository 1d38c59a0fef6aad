package subprocess

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// guardScript leads a plugin's process group. Its input ends when the engine does, however that
// happens, and it then takes the group with it. It therefore covers a plugin that is frozen or still
// importing, and the plugin's own children. Linux's parent-death signal would do none of the
// cleaning up, and follows the thread that started the child rather than the process.
const guardScript = `trap '' HUP INT TERM; read -r line; rm -rf -- "$1"; kill -s KILL 0`

// outputDelay bounds the wait for output that a surviving grandchild keeps open.
const outputDelay = 200 * time.Millisecond

// child is a process that runs the plugin's command, as a go-plugin runner.
type child struct {
	*osProcess
	cmd       *exec.Cmd
	socketDir string
	socket    string // known from the handshake on
	handshake *io.PipeReader
}

// newChild prepares a process that gets a file as its descriptor 3.
func newChild(config Config, inherited *os.File, out *output) *child {
	cmd := exec.Command(config.Command[0], config.Command[1:]...)
	cmd.Dir, cmd.ExtraFiles = workFolder(config.Dir), []*os.File{inherited}
	cmd.Stdout, cmd.Stderr = out, out
	cmd.WaitDelay = outputDelay
	c := &child{osProcess: newOSProcess(out), cmd: cmd}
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
	c.handle = c.cmd.Process
	c.group = cmp.Or(c.cmd.SysProcAttr.Pgid, c.pid())
	go func() {
		_ = c.cmd.Wait()
		if state := c.cmd.ProcessState; state != nil {
			c.status, _ = state.Sys().(syscall.WaitStatus)
		}
		c.kill()
		dismissGuard()
		c.output.close()
		close(c.exited)
	}()
	return nil
}

// version is the protocol version in the child's handshake, or empty if it gave none.
func (c *child) version() string { return c.output.announced() }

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
