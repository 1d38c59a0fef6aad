package ffmpeg

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	programName = "cedar-decoder"
	// PacketSeconds is the CPU time that one packet may take.
	PacketSeconds = 20
	exitStuck     = 3
)

// Environment makes this program the helper, when it starts with its socket as descriptor 3 and its memory as 4.
func (l Library) Environment() []string {
	search := os.Getenv("LD_LIBRARY_PATH")
	if os.Getenv(Variable) != "" {
		// Libraries that were built by hand may not say where their siblings are.
		search = strings.TrimSuffix(filepath.Dir(l.Path)+":"+search, ":")
	}
	return []string{
		"CEDAR_HELPER_LIBRARY=" + l.Path,
		"CEDAR_HELPER_DECODERS=" + strings.Join(decoderNames(), ","),
		fmt.Sprint("CEDAR_HELPER_SECONDS=", PacketSeconds),
		"LD_LIBRARY_PATH=" + search,
	}
}

// launch starts a helper. The function that it returns kills that, and says how it had ended.
func launch(l Library, socket, memory *os.File) (stop func() syscall.WaitStatus, err error) {
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{programName}, Env: l.Environment(), Dir: "/", ExtraFiles: []*os.File{socket, memory},
		// A group of its own keeps a terminal's interrupt from it.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() syscall.WaitStatus {
		_ = cmd.Process.Kill() // It fails only for one that has ended.
		_ = cmd.Wait()         // ProcessState says more.
		return cmd.ProcessState.Sys().(syscall.WaitStatus)
	}, nil
}
