package tenant

import (
	"os/exec"
	"syscall"
)

// command runs this very build, even if its file has since been replaced. A group of its own keeps a terminal's
// interrupt from the process, so that the server can drain it.
func command() *exec.Cmd {
	return &exec.Cmd{Path: "/proc/self/exe", SysProcAttr: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}}
}
