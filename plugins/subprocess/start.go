package subprocess

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"

	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
)

func startProcess(pool *pool) (*process, *pluginrpc.Description, error) {
	file, err := newSharedFile()
	if err != nil {
		return nil, nil, fmt.Errorf("creating shared memory: %w", err)
	}
	p := &process{pool: pool, started: time.Now(), memory: pluginrpc.Memory{File: file}, ready: map[int]*pluginrpc.Dataset{}}
	p.child = newChild(pool.config, file, &output{log: pool.config.Log, limit: pool.output})
	var life context.Context
	life, p.end = context.WithCancel(pool.life)
	context.AfterFunc(life, p.child.kill)

	description, err := p.connect(life)
	if err != nil {
		p.close()
		return nil, nil, err
	}
	p.serving = true
	return p, description, nil
}

func (p *process) connect(life context.Context) (*pluginrpc.Description, error) {
	s := p.pool.settings
	p.client = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  pluginrpc.Handshake,
		Plugins:          pluginrpc.Plugins(nil),
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		StartTimeout:     s.startTimeout,
		// The host's environment would otherwise override the thread limits.
		SkipHostEnv: true,
		RunnerFunc: func(_ hclog.Logger, cmd *exec.Cmd, socketDir string) (runner.Runner, error) {
			p.child.cmd.Env, p.child.socketDir = append(s.environment(), cmd.Env...), socketDir
			return p.child, nil
		},
		UnixSocketConfig: &plugin.UnixSocketConfig{TempDir: socketParent()},
		GRPCDialOptions:  pluginrpc.DialOptions(func() string { return p.child.socket }),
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
		return nil, cannotRun(p.pool.config.Command, err)
	case time.Since(began) >= s.startTimeout:
		return nil, p.fault("did not start within %v; if it needs longer, raise its `start_timeout`", s.startTimeout)
	case p.child.version() != "" && p.child.version() != fmt.Sprint(pluginrpc.Version):
		return nil, fmt.Errorf("it speaks version %s of the plugin protocol, and this engine version %d; "+
			"run `cedar-engine plugin upgrade` on it", p.child.version(), pluginrpc.Version)
	case p.child.version() == "" && p.child.succeeded():
		return nil, p.fault("ended before it served any operator; it must call serve(...) in Python, or Serve() in Go")
	case p.child.version() == "":
		return nil, p.fault("%s before it served any operator", p.child.fate())
	default:
		return nil, p.fault("cannot be reached (%v)", err)
	}
	// The connection outlives its socket, and what is gone cannot be left behind.
	_ = os.RemoveAll(p.child.socketDir)

	response, err := p.ask(pluginrpc.Request{Describe: &pluginrpc.Describe{Assets: s.assets}})
	if err == nil && response.Description == nil {
		err = errors.New("it did not describe its operators")
	}
	return response.Description, err
}

// cannotRun says how to mend a command whose program the system would not start.
func cannotRun(command []string, err error) error {
	var fix string
	program := command[0]
	missing := errors.Is(err, fs.ErrNotExist) || errors.Is(err, exec.ErrNotFound)
	switch words := strings.Fields(program); {
	case missing && len(command) == 1 && len(words) > 1:
		fix = fmt.Sprintf("no shell reads it, so list its words: command: [%s]", strings.Join(words, ", "))
	case filepath.Ext(program) == ".wasm":
		fix = "name a Wasm module by `path`, and not by `command`"
	case filepath.Ext(program) == ".py":
		fix = fmt.Sprintf("name the interpreter first: command: [python3, %s]", strings.Join(command, ", "))
	case errors.Is(err, exec.ErrNotFound):
		fix = fmt.Sprintf("install it or give its path, which is ./%s if it lies beside the pipeline", program)
	case missing:
		fix = "paths start at the pipeline's folder, and `cedar-engine plugin build DIR --subprocess` makes DIR/plugin"
	default:
		fix = "it must be an executable file for this machine"
	}
	return fmt.Errorf("cannot run its command: %w; %s", err, fix)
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
	if p.session, err = pluginrpc.Open(life, p.conn); err != nil {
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

// socketParent is the temporary folder, unless a socket's path would be too long there.
func socketParent() string {
	const longest = 56 // of 104 bytes, go-plugin's folder and file take up to 40
	if dir := locate("", os.TempDir()); len(dir) <= longest {
		return dir
	}
	return "/tmp"
}
