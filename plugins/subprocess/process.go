package subprocess

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/sdk/go/protocol"
)

const (
	// A process that has been idle for idleTime must pass a health check within healthTimeout.
	idleTime      = 5 * time.Second
	healthTimeout = 5 * time.Second
	// A busy process may be unable to answer one, as when Python holds its lock, so it is only
	// checked for having been stopped.
	stopCheck = time.Second
)

// process is one running copy of a plugin. One goroutine uses it at a time.
type process struct {
	pool    *pool
	child   *child
	client  *plugin.Client
	conn    *grpc.ClientConn
	session protocol.Session
	answers chan []byte // closed when the stream ends
	end     context.CancelFunc

	memory  protocol.Memory
	entries []record.Entry
	decoder record.Decoder
	// shared and private are the bytes that are charged to the budget.
	shared, private int64

	ready    map[int]*protocol.Dataset // the steps that are set up
	lastUsed time.Time
	broken   bool
}

func startProcess(pool *pool) (*process, *protocol.Description, error) {
	file, err := newSharedFile()
	if err != nil {
		return nil, nil, fmt.Errorf("creating shared memory: %w", err)
	}
	p := &process{pool: pool, memory: protocol.Memory{File: file}, ready: map[int]*protocol.Dataset{}}
	p.child = newChild(pool.config, file, &output{log: pool.config.Log, limit: pool.output})
	var life context.Context
	life, p.end = context.WithCancel(pool.life)
	context.AfterFunc(life, p.child.kill)

	description, err := p.connect(life)
	if err != nil {
		p.close()
		return nil, nil, err
	}
	return p, description, nil
}

func (p *process) connect(life context.Context) (*protocol.Description, error) {
	s := p.pool.settings
	p.client = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  protocol.Handshake,
		Plugins:          protocol.Plugins(nil),
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		StartTimeout:     s.startTimeout,
		// The host's environment would otherwise override the thread limits.
		SkipHostEnv: true,
		RunnerFunc: func(_ hclog.Logger, cmd *exec.Cmd, socketDir string) (runner.Runner, error) {
			p.child.cmd.Env, p.child.socketDir = append(s.environment(), cmd.Env...), socketDir
			return p.child, nil
		},
		UnixSocketConfig: &plugin.UnixSocketConfig{TempDir: socketParent()},
		Logger:           hclog.NewNullLogger(),
		SyncStdout:       p.child.output,
		SyncStderr:       p.child.output,
	})
	// go-plugin's own deadline covers only the handshake, and not connecting.
	deadline := time.AfterFunc(s.startTimeout, p.child.kill)
	began := time.Now()
	err := p.dial(life)
	deadline.Stop()
	switch {
	case err == nil:
	case p.child.cmd.Process == nil:
		return nil, fmt.Errorf("cannot run its command: %w", err)
	case time.Since(began) >= s.startTimeout:
		return nil, p.fault("did not start within %v; if it needs longer, raise its `start_timeout`", s.startTimeout)
	case p.child.version() != "" && p.child.version() != fmt.Sprint(protocol.Version):
		return nil, fmt.Errorf("it speaks version %s of the plugin protocol, and this engine version %d; "+
			"run `cedar-engine plugin upgrade` on it", p.child.version(), protocol.Version)
	case p.child.version() == "":
		return nil, p.fault("%s before it served any operator", p.child.fate())
	default:
		return nil, p.fault("cannot be reached (%v)", err)
	}
	// The connection outlives its socket, and what is gone cannot be left behind.
	_ = os.RemoveAll(p.child.socketDir)

	response, err := p.ask(protocol.Request{Describe: &protocol.Describe{Assets: s.assets}})
	if err == nil && response.Description == nil {
		err = errors.New("it did not describe its operators")
	}
	return response.Description, err
}

func (p *process) dial(life context.Context) error {
	client, err := p.client.Client()
	if err != nil {
		return err
	}
	if err := client.Ping(); err != nil {
		return fmt.Errorf("health check: %w", err)
	}
	p.conn = client.(*plugin.GRPCClient).Conn
	if p.session, err = protocol.Open(life, p.conn); err != nil {
		return err
	}
	p.answers = make(chan []byte, 1)
	go func() {
		defer close(p.answers)
		for {
			data, err := p.session.Receive()
			if err != nil {
				return
			}
			select {
			case p.answers <- data:
			case <-life.Done():
				return
			}
		}
	}()
	return nil
}

// ask sends a request and waits for its response. The plugin's refusal is a Fatal error.
func (p *process) ask(request protocol.Request) (response protocol.Response, err error) {
	timeout, setting := p.pool.settings.startTimeout, "start_timeout"
	if request.Run != nil {
		timeout, setting = p.pool.settings.timeout, "timeout"
	}
	_ = p.session.Send(request) // A broken stream ends p.answers too.
	data, err := p.await(timeout, setting)
	if err != nil {
		return response, err
	}
	p.lastUsed = time.Now()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&response); err != nil {
		return response, p.malformed(err)
	}
	if response.Error != "" {
		return response, op.Fatal(errors.New(response.Error))
	}
	return response, nil
}

func (p *process) await(timeout time.Duration, setting string) ([]byte, error) {
	deadline, check := time.NewTimer(timeout), time.NewTicker(stopCheck)
	defer deadline.Stop()
	defer check.Stop()
	for wasStopped := false; ; {
		select {
		case data, ok := <-p.answers:
			if ok {
				return data, nil
			}
			return nil, p.fault("%s", p.child.fate())
		case <-p.child.exited: // Its own children may hold the socket open.
			return nil, p.fault("%s", p.child.fate())
		case <-deadline.C:
			p.child.askForStack()
			return nil, p.fault("did not answer within %v; if it needs longer, raise the plugin's `%s`", timeout, setting)
		case <-check.C:
			stopped := isStopped(p.child.pid())
			if stopped && wasStopped {
				return nil, p.fault("was stopped by a signal")
			}
			wasStopped = stopped
		}
	}
}

// fault gives the process up, and says why with its last words.
func (p *process) fault(format string, args ...any) error {
	p.broken = true
	p.child.kill()
	<-p.child.exited
	if p.pool.life.Err() != nil {
		return errClosed
	}
	return op.Transient(fmt.Errorf("the plugin's process %s%s", fmt.Sprintf(format, args...), p.child.output.lastWords()))
}

func (p *process) malformed(err error) error {
	p.broken = true
	return op.Fatal(fmt.Errorf("the plugin's reply breaks the protocol: %w", err))
}

// healthy finds a process that died or froze while idle, so that no sample takes the blame.
func (p *process) healthy() bool {
	select {
	case <-p.child.exited:
		p.broken = true
	default:
		if time.Since(p.lastUsed) > idleTime {
			ctx, cancel := context.WithTimeout(p.pool.life, healthTimeout)
			defer cancel()
			request := &grpc_health_v1.HealthCheckRequest{Service: plugin.GRPCServiceName}
			_, err := grpc_health_v1.NewHealthClient(p.conn).Check(ctx, request)
			p.broken = err != nil
		}
	}
	if p.broken && p.pool.life.Err() == nil {
		p.pool.config.Log.Warn("replacing an idle process that no longer answers", "pid", p.child.pid())
	}
	return !p.broken
}

// setUp prepares a step if this process has not seen it.
func (p *process) setUp(step *protocol.Setup) (*protocol.Dataset, error) {
	if dataset, ok := p.ready[step.Step]; ok {
		return dataset, nil
	}
	response, err := p.ask(protocol.Request{Setup: step})
	if err != nil {
		return nil, fmt.Errorf("setting up %s.%s: %w", p.pool.config.Name, step.Operator, err)
	}
	p.ready[step.Step] = response.Dataset
	p.charge(&p.private, privateMemory(p.child.pid()))
	return response.Dataset, nil
}

// charge sets one of the process's accounts in the budget.
func (p *process) charge(account *int64, bytes int64) {
	if budget := p.pool.config.Memory; budget != nil && bytes != *account {
		budget.Charge(bytes - *account)
	}
	*account = bytes
}

func (p *process) close() {
	// go-plugin's Kill first asks politely, and would wait for ever on a frozen process.
	p.end()
	p.child.kill()
	p.client.Kill()
	_ = os.RemoveAll(p.child.socketDir)
	_ = p.memory.Close()
	p.charge(&p.shared, 0)
	p.charge(&p.private, 0)
}

// socketParent is the temporary folder, unless a socket's path would be too long there.
func socketParent() string {
	const longest = 56 // of 104 bytes, go-plugin's folder and file take up to 40
	if dir := locate("", os.TempDir()); len(dir) <= longest {
		return dir
	}
	return "/tmp"
}
