package cputime

import (
	"os/exec"
	"testing"
	"time"
)

func TestTotalCountsAGrandchildWhileItRunsAndAfter(t *testing.T) {
	// The inner shell spins until the kernel has charged it 10 ticks, and then waits.
	const spin = `while read -r stat </proc/$$/stat; set -- $stat; [ $((${14} + ${15})) -lt 10 ]; do :; done; echo; read -r _`
	command := exec.Command("sh", "-c", `sh -c "$0"; true`, spin)
	stdin, _ := command.StdinPipe()
	stdout, _ := command.StdoutPipe()
	before := Total()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := stdout.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	running := Total() - before
	stdin.Close()
	if err := command.Wait(); err != nil {
		t.Fatal(err)
	}
	if ended := Total() - before; running < 100*time.Millisecond || ended < running {
		t.Errorf("counted %v while it ran, and %v after", running, ended)
	}
}
