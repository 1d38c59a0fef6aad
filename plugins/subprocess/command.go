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
	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
)

// grpcLink is the link to a process that runs the plugin's command.
type grpcLink struct {
	pluginrpc.Session
	child  *child
	client *plugin.Client
	conn   *grpc.ClientConn
}

// runCommand starts the process by the plugin's command, and connects to it over go-plugin.
func (p *process) runCommand(life context.Context) error {
	child := newChild(p.pool.config, p.memory.File, &output{log: p.pool.config.Log, limit: p.pool.output})
	l := &grpcLink{child: child}
	p.child, p.link = child.osProcess, l
	context.AfterFunc(life, child.kill)
	s := p.pool.settings
	l.client = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  pluginrpc.Handshake,
		Plugins:          pluginrpc.Plugins(nil),
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		StartTimeout:     s.startTimeout,
		// The host's environment would otherwise override the thread limits.
		SkipHostEnv: true,
		RunnerFunc: func(_ hclog.Logger, cmd *exec.Cmd, socketDir string) (runner.Runner, error) {
			child.cmd.Env, child.socketDir = append(s.environment(), cmd.Env...), socketDir
			return child, nil
		},
		UnixSocketConfig: &plugin.UnixSocketConfig{TempDir: socketParent()},
		GRPCDialOptions:  pluginrpc.DialOptions(func() string { return child.socket }),
		Logger:           hclog.NewNullLogger(),
		SyncStdout:       child.output,
		SyncStderr:       child.output,
	})
	// go-plugin's own deadline covers only the handshake, and not connecting.
	deadline := time.AfterFunc(s.startTimeout, child.kill)
	began := time.Now()
	err := l.dial(life)
	deadline.Stop()
	switch {
	case err == nil:
	case child.cmd.Process == nil:
		return cannotRun(p.pool.config.Command, err)
	case time.Since(began) >= s.startTimeout:
		return p.fault("did not start within %v; if it needs longer, raise its `start_timeout`", s.startTimeout)
	case child.version() != "" && child.version() != fmt.Sprint(pluginrpc.Version):
		return fmt.Errorf("it speaks version %s of the plugin protocol, and this engine version %d; "+
			"run `cedar-engine plugin upgrade` on it", child.version(), pluginrpc.Version)
	case child.version() == "" && child.succeeded():
		return p.fault("ended before it served any operator; it must call serve(...) in Python, or Serve() in Go")
	case child.version() == "":
		return p.fault("%s before it served any operator", child.fate())
	default:
		return p.fault("cannot be reached (%v)", err)
	}
	// The connection outlives its socket, and what is gone cannot be left behind.
	_ = os.RemoveAll(child.socketDir)
	return nil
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

func (l *grpcLink) dial(life context.Context) error {
	client, err := l.client.Client()
	if err != nil {
		return err
	}
	if err := client.Ping(); err != nil {
		return fmt.Errorf("health check: %w", err)
	}
	l.conn = client.(*plugin.GRPCClient).Conn
	l.Session, err = pluginrpc.Open(life, l.conn)
	return err
}

// ping is go-plugin's Ping, which has no deadline.
func (l *grpcLink) ping(ctx context.Context) error {
	_, err := grpc_health_v1.NewHealthClient(l.conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: plugin.GRPCServiceName})
	return err
}

// close is for a process that was killed: go-plugin's Kill asks politely, and would wait for ever on a frozen one.
func (l *grpcLink) close() {
	l.client.Kill()
	_ = os.RemoveAll(l.child.socketDir)
}

// socketParent is the temporary folder, unless a socket's path would be too long there.
func socketParent() string {
	const longest = 56 // of 104 bytes, go-plugin's folder and file take up to 40
	if dir := locate("", os.TempDir()); len(dir) <= longest {
		return dir
	}
	return "/tmp"
}
