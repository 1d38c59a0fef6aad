package subprocess_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/subprocess"
)

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

func gone(pid string) func() bool {
	return func() bool {
		status, err := os.ReadFile("/proc/" + pid + "/status")
		return err != nil || strings.Contains(string(status), "State:\tZ")
	}
}

// gate holds up the guests that wait at it, and lists them.
type gate string

func (g gate) shut() { must(os.Create(string(g) + "/closed")).Close() }
func (g gate) open() { os.Remove(string(g) + "/closed") }

func (g gate) arrivals(t *testing.T, n int) (pids []string) {
	t.Helper()
	eventually(t, fmt.Sprint(n, " processes arrive"), func() bool {
		pids = must(filepath.Glob(string(g) + "/[0-9]*"))
		return len(pids) >= n
	})
	for i := range pids {
		pids[i] = filepath.Base(pids[i])
	}
	return pids
}

func TestAFaultyProcessIsReplaced(t *testing.T) {
	t.Parallel()
	for fault, want := range map[string][]string{
		"kill": {"was killed"},
		"exit": {"exited with status 3", "goodbye"},
		"stop": {"was stopped"},
		"hang": {"did not answer within 2s", "`timeout`"},
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			settings := values{}
			if fault == "hang" {
				settings["timeout"] = 2
			}
			p, bystander := load(t, config(settings)), load(t, config(nil))
			first, other := must(order(t.Context(), p, "pid")), must(order(t.Context(), bystander, "pid"))
			_, err := order(t.Context(), p, fault)
			wantError(t, err, want...)
			if !op.IsTransient(err) || !gone(first)() {
				t.Errorf("the error must be Transient, and the process gone: %v", err)
			}
			if must(order(t.Context(), p, "pid")) == first || must(order(t.Context(), bystander, "pid")) != other {
				t.Error("only the faulty process must be replaced")
			}
		})
	}
}

// The others are still well when the retry comes, as when a loop kills one after another.
func TestARetryRunsOnAProcessThatStartedAfterTheFault(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"kill", "stop"} {
		p, work := load(t, config(nil)), gate(t.TempDir())
		work.shut()
		var calls sync.WaitGroup
		for range 3 {
			calls.Go(func() { must(order(t.Context(), p, "gate "+string(work))) })
		}
		older := work.arrivals(t, 3)
		work.open()
		calls.Wait()
		if _, err := order(t.Context(), p, fault); !op.IsTransient(err) {
			t.Fatalf("%s gave %v", fault, err)
		}
		if pid := must(order(t.Context(), p, "pid")); slices.Contains(older, pid) {
			t.Errorf("after %s the retry ran on %s, one of %v", fault, pid, older)
		}
		if left := slices.DeleteFunc(older, func(pid string) bool { return gone(pid)() }); len(left) != 1 {
			t.Errorf("after %s, one process should be replaced for the retry and one kept; these are left: %v", fault, left)
		}
	}
}

func TestStartFailuresAreNamed(t *testing.T) {
	t.Parallel()
	for script, want := range map[string][]string{
		"echo No module named numpy >&2; exit 1":      {"exited with status 1", "No module named numpy"},
		"echo '1|7|unix|/none|grpc'; sleep 600":       {"version 7", "plugin upgrade"},
		"echo '1|1|unix|/none/sock|grpc'; sleep 600":  {"cannot be reached"},
		"echo still importing; kill -STOP $$; exit 0": {"did not start within 2s", "`start_timeout`", "still importing"},
	} {
		c := config(values{"start_timeout": 2})
		c.Command = []string{"sh", "-c", script}
		_, err := subprocess.Load(t.Context(), c)
		wantError(t, err, want...)
	}
}

func TestAWrongCommandNamesItsFix(t *testing.T) {
	t.Parallel()
	for program, fix := range map[string]string{
		"./no-such-plugin":  "paths start at the pipeline's folder",
		"no-such-plugin":    "./no-such-plugin if it lies beside",
		"python3 aug.py":    "command: [python3, aug.py]",
		"python3 my/aug.py": "command: [python3, my/aug.py]",
		"./aug.py":          "command: [python3, ./aug.py]",
		"./aug.wasm":        "by `path`",
		"./faults_test.go":  "executable file",
		"true":              "must call serve",
	} {
		_, err := subprocess.Load(t.Context(), subprocess.Config{Command: []string{program}})
		wantError(t, err, fix)
	}
}

func TestOutputNeitherBlocksNorFloodsTheLog(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	c := config(values{"env": values{"GUEST_PRINTS": "1"}})
	c.Log = slog.New(slog.NewTextHandler(&log, nil))
	p := load(t, c)
	must(order(t.Context(), p, "flood"))
	p.Close()
	if text := log.String(); len(text) > 1<<20 || !strings.Contains(text, "no line break") || !strings.Contains(text, "too fast") {
		t.Errorf("the log has %d bytes, and starts %.300q", len(text), text)
	}
}

func TestACrashsOutputShowsOnce(t *testing.T) {
	t.Parallel()
	// A first crash is retried, so its error is never seen. That of a second is.
	for crashes, want := range map[int]int{1: 1, 2: 0} {
		// On a loaded machine a process can take longer to die than its lines are held.
		eventually(t, fmt.Sprintf("%d crashes are logged %d times", crashes, want), func() bool {
			var log strings.Builder
			c := config(nil)
			c.Log = slog.New(slog.NewTextHandler(&log, nil))
			p := load(t, c)
			for range crashes {
				_, err := order(t.Context(), p, "exit")
				wantError(t, err, "goodbye")
			}
			p.Close()
			return strings.Count(log.String(), "goodbye") == want
		})
	}
}

func TestProcessesStartSideBySideAndHoldNobodyUp(t *testing.T) {
	t.Parallel()
	starts, work := gate(t.TempDir()), gate(t.TempDir())
	p := load(t, config(values{"env": values{"GUEST_GATE": string(starts)}}))
	starts.shut()
	work.shut()
	var calls sync.WaitGroup
	for range 5 {
		calls.Go(func() { must(order(t.Context(), p, "gate "+string(work))) })
	}
	starts.arrivals(t, 3)
	work.open()
	calls.Wait() // The first process does all the work, as the other two are still starting.
	p.Close()
	for _, pid := range starts.arrivals(t, 3) {
		if !gone(pid)() {
			t.Errorf("process %s outlived Close", pid)
		}
	}
	if n := len(starts.arrivals(t, 3)); n != 3 {
		t.Errorf("%d processes started for 3 workers", n)
	}
}

func TestACancelledCallKeepsItsProcess(t *testing.T) {
	t.Parallel()
	p, work := load(t, config(values{"processes": 1})), gate(t.TempDir())
	work.shut()
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		_, err := order(ctx, p, "gate "+string(work))
		done <- err
	}()
	pid := work.arrivals(t, 1)[0]
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	work.open()
	if got := must(order(t.Context(), p, "pid")); got != pid {
		t.Errorf("process %s was replaced by %s", pid, got)
	}
}

func TestChangedCodeIsNotMixedIn(t *testing.T) {
	t.Parallel()
	c := config(nil)
	c.Dir, c.Command = t.TempDir(), []string{"sh", "-c", `exec "$0" $(ls)`, c.Command[0]}
	p := load(t, c)
	must(os.Create(c.Dir + "/edit")).Close()
	_, _ = order(t.Context(), p, "kill")
	_, err := order(t.Context(), p, "pid")
	if wantError(t, err, "code has changed"); !op.IsFatal(err) {
		t.Error("the error must be Fatal")
	}
}

// hostUntilKilled is an engine with a frozen plugin that has a child, and one that is still starting.
func hostUntilKilled() {
	ctx := context.Background()
	pids := must(order(ctx, must(subprocess.Load(ctx, config(nil))), "spawn"))
	_ = syscall.Kill(must(strconv.Atoi(strings.Fields(pids)[0])), syscall.SIGSTOP)
	fmt.Println(pids)
	_, _ = subprocess.Load(ctx, config(values{"env": values{"GUEST_GATE": os.Getenv("HOST_GATE")}}))
}

func TestNothingOutlivesAKilledEngine(t *testing.T) {
	t.Parallel()
	starts, temp := gate(t.TempDir()), must(os.MkdirTemp("/tmp", "cedar"))
	defer os.RemoveAll(temp)
	starts.shut()
	engine := exec.CommandContext(t.Context(), must(os.Executable()))
	engine.Env = append(os.Environ(), "HOST_GATE="+string(starts), "TMPDIR="+temp)
	stdout := bufio.NewReader(must(engine.StdoutPipe()))
	if err := engine.Start(); err != nil {
		t.Fatal(err)
	}
	pids := append(strings.Fields(must(stdout.ReadString('\n'))), starts.arrivals(t, 1)...)
	if len(must(os.ReadDir(temp))) != 1 {
		t.Error("only the plugin that is starting should have a socket folder")
	}
	_ = engine.Process.Kill()
	_ = engine.Wait()
	for _, pid := range pids {
		eventually(t, "process "+pid+" is gone", gone(pid))
	}
	eventually(t, "the temporary folder is empty", func() bool { return len(must(os.ReadDir(temp))) == 0 })
}
