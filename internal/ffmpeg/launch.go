package ffmpeg

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/cedar-engine/cedar-engine/internal/unixsocket"
)

const (
	// ProgramName is the helper's name in a list of processes.
	ProgramName = "cedar-decoder"
	exitStuck   = 3
)

// packetSeconds is the CPU time that one packet may take.
var packetSeconds = 20

// Ends are what an engine and its helper share.
type Ends struct{ EngineSocket, HelperSocket, Memory *os.File }

// NewEnds makes the socket and the memory for one helper.
func NewEnds() (Ends, error) {
	memory, err := newMemory(InputSize + outputSize)
	if err != nil {
		return Ends{}, err
	}
	engine, helper, err := unixsocket.Pair(syscall.SOCK_STREAM)
	if err != nil {
		memory.Close()
		return Ends{}, err
	}
	return Ends{engine, helper, memory}, nil
}

// Inherited are the helper's descriptors, from 3 on.
func (e Ends) Inherited() []*os.File { return []*os.File{e.HelperSocket, e.Memory} }

// Close closes those that are set.
func (e Ends) Close() {
	for _, file := range []*os.File{e.EngineSocket, e.HelperSocket, e.Memory} {
		if file != nil {
			file.Close()
		}
	}
}

// Folders are those in which the helper looks for libraries, besides the system's.
func (l Library) Folders() []string {
	return append([]string{filepath.Dir(l.Path)}, filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))...)
}

// Environment makes this program a helper, if it is started with that and with the Inherited descriptors.
func (l Library) Environment() []string {
	folders := l.Folders()
	// Only libraries that were built by hand may not say where their siblings are.
	if os.Getenv(variable) == "" {
		folders = folders[1:]
	}
	return []string{
		"CEDAR_HELPER_LIBRARY=" + l.Path,
		"CEDAR_HELPER_DECODERS=" + strings.Join(decoderNames(), ","),
		fmt.Sprint("CEDAR_HELPER_SECONDS=", packetSeconds),
		"LD_LIBRARY_PATH=" + strings.Join(folders, ":"),
	}
}

// Launcher starts a helper. The caller closes the Ends. Stop ends the helper, and says how it had ended.
type Launcher func(context.Context, Library) (ends Ends, stop func() syscall.WaitStatus, err error)

var launch Launcher = launchChild

// Delegate is for a process that may neither look for libraries nor start programs. It must come before any other call.
func Delegate(found func() (Library, error), launcher Launcher) { find, launch = found, launcher }

func launchChild(_ context.Context, l Library) (Ends, func() syscall.WaitStatus, error) {
	ends, err := NewEnds()
	if err != nil {
		return ends, nil, err
	}
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{ProgramName}, Env: l.Environment(), Dir: "/", ExtraFiles: ends.Inherited(),
		// A group of its own keeps a terminal's interrupt from it.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err := cmd.Start(); err != nil {
		return ends, nil, err
	}
	return ends, func() syscall.WaitStatus {
		_ = cmd.Process.Kill() // It fails only for one that has ended.
		_ = cmd.Wait()         // ProcessState says more.
		return cmd.ProcessState.Sys().(syscall.WaitStatus)
	}, nil
}
