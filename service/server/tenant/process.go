package tenant

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/internal/objectstore"
	"github.com/cedar-engine/cedar-engine/internal/unixsocket"
)

// mostReports bounds the parent's memory for one tenant's snapshots, of which the end of every job asks for one.
const mostReports = 4

// Process is the parent's handle. It is safe for concurrent use.
type Process struct {
	setup   setup
	cmd     *exec.Cmd
	control control
	broker  *broker
	reports chan struct{} // holds a value for each snapshot that is being read
	done    chan struct{}
	// These are set before done is closed.
	err     error
	printed lastLine
}

// Start returns once the process is confined and ready. The context bounds only the call. The program's
// main must begin with Enter.
func Start(ctx context.Context, spec Spec) (*Process, error) {
	if !filepath.IsAbs(spec.Dir) || spec.Uploads != "" && !filepath.IsAbs(spec.Uploads) {
		return nil, errors.New("a tenant's folders must have absolute paths")
	}
	p := &Process{setup: spec.setup(), broker: newBroker(spec), reports: make(chan struct{}, mostReports), done: make(chan struct{})}
	for _, folder := range append(p.setup.own(), p.setup.temp()) {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return nil, err
		}
	}
	if err := p.launch(p.broker.spec); err != nil {
		return nil, fmt.Errorf("cannot start the tenant's process: %w", err)
	}
	defer context.AfterFunc(ctx, p.Stop)()
	if spec.Started != nil {
		if err := spec.Started(p.Pid()); err != nil {
			p.Stop()
			return nil, err
		}
	}
	if p.control.send(p.setup.Policy) != nil || p.control.send(p.setup) != nil || p.control.awaitSignal() != nil {
		p.Stop()
		return nil, cmp.Or(ctx.Err(), p.err)
	}
	go p.broker.serve(p.control, p.done)
	return p, nil
}

func (p *Process) launch(spec Spec) error {
	ours, theirs, err := unixsocket.Open(unix.SOCK_SEQPACKET)
	if err != nil {
		return err
	}
	defer theirs.Close()
	var output head
	p.control, p.cmd = control{ours}, command()
	p.cmd.Args, p.cmd.Env, p.cmd.Dir = []string{programName, stageConfine, spec.Name}, p.environment(), p.setup.temp()
	p.cmd.ExtraFiles, p.cmd.Stderr, p.cmd.WaitDelay = []*os.File{theirs}, &output, time.Second
	p.cmd.Stdout = &p.printed
	started := make(chan error)
	go func() {
		// The kernel kills the process when this thread ends, so the thread must last as long as the process.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		if started <- err; err == nil {
			_ = p.cmd.Wait() // ProcessState says more.
			p.err = output.explain(p.cmd.ProcessState, spec.Log)
		}
		_ = ours.Close()
		close(p.done)
	}()
	return <-started
}

// environment has nothing of the server's but what the program needs to start.
func (p *Process) environment() []string {
	env := []string{
		"PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8", "HOME=" + p.setup.Work, "TMPDIR=" + p.setup.temp(),
		"CEDAR_CACHE_DIR=" + p.setup.Work, "GOMAXPROCS=" + strconv.Itoa(runtime.GOMAXPROCS(0)),
	}
	for _, name := range []string{"LD_LIBRARY_PATH", objectstore.TimeoutVariable} {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// head keeps the start of what a process prints, which is where a crash names its cause.
type head struct{ text []byte }

func (h *head) Write(p []byte) (int, error) {
	const kept = 8 << 10
	h.text = append(h.text, p[:min(len(p), kept-len(h.text))]...)
	return len(p), nil
}

func (h *head) explain(state *os.ProcessState, log *slog.Logger) error {
	if len(h.text) == 0 {
		return fmt.Errorf("the tenant's process ended (%v)", state)
	}
	log.Error("the tenant's process failed", "output", string(h.text))
	cause, _, _ := strings.Cut(string(h.text), "\n")
	return fmt.Errorf("the tenant's process ended (%v): %.500q", state, cause)
}

// Pid is the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

func (p *Process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Err waits for the process to end, and says how it did, in words that its tenant may see.
func (p *Process) Err() error {
	<-p.done
	return p.err
}

// PluginMemory waits for the process to end, and lists the plugins that held most of its memory then. It is
// the tenant's text, and empty if there were none.
func (p *Process) PluginMemory() string {
	<-p.done
	return p.printed.String()
}

// Stop kills the process, and waits for it. All that it stores is written atomically.
func (p *Process) Stop() {
	_ = p.cmd.Process.Kill() // It fails only for one that has ended.
	<-p.done
}

// Update applies what the parent checks of the tenant's new Spec: object stores, URLs, registries and workers' tokens.
// It returns false if the rest takes a new process.
func (p *Process) Update(spec Spec) bool {
	if spec.Dir != p.broker.spec.Dir {
		return false // It is another tenant's.
	}
	p.broker.update(spec.Grants)
	return reflect.DeepEqual(spec.setup(), p.setup)
}

// Attach starts a job, and returns the stream of its session. Closing that ends the job.
func (p *Process) Attach(job Job) (net.Conn, error) {
	if job.Memory != nil {
		return p.broker.openRelayed(p.control, controlMessage{controlJob, job.ID}, job.Memory)
	}
	return p.broker.openRelayed(p.control, controlMessage{controlJob, job.ID})
}

// Snapshot asks for the state of each job whose pipeline is open.
func (p *Process) Snapshot(ctx context.Context) (report Report, err error) {
	// Three bytes of JSON can stand for a large struct, so the values are counted too.
	const largest, mostValues = 8 << 20, 200_000
	select {
	case p.reports <- struct{}{}:
		defer func() { <-p.reports }()
	case <-ctx.Done():
		return report, ctx.Err()
	}
	reply, err := p.control.open(controlMessage{Kind: controlSnapshot})
	if err != nil {
		return report, err
	}
	defer reply.Close()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	context.AfterFunc(ctx, func() { reply.Close() })
	text, err := io.ReadAll(io.LimitReader(reply, largest))
	if err != nil {
		return report, cmp.Or(ctx.Err(), err)
	} else if len(text) == largest || bytes.Count(text, []byte(",")) > mostValues {
		return report, errors.New("the tenant's process reports more than a snapshot may hold")
	}
	err = json.Unmarshal(text, &report)
	return report, err
}
