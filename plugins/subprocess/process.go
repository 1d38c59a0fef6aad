package subprocess

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
)

// stopCheck is how often a busy process is checked for having been stopped. It cannot be held to a
// health check, which Python does not answer while a long C call holds its lock.
const stopCheck = time.Second

// link carries a process's messages.
type link interface {
	Send(message any) error
	// Receive returns the JSON of the next message.
	Receive() ([]byte, error)
	// ping fails if an idle process does not answer.
	ping(ctx context.Context) error
	close()
}

// process is one running copy of a plugin. One goroutine uses it at a time.
type process struct {
	pool    *pool
	child   *osProcess
	link    link
	answers chan []byte // closed when the stream ends
	end     context.CancelFunc

	memory  pluginrpc.Memory
	entries []record.Entry
	decoder record.Decoder
	// shared and private are the bytes that are charged to the budget.
	shared, private int64

	ready    map[int]*pluginrpc.Dataset // the steps that are set up
	started  time.Time
	lastUsed time.Time
	serving  bool // it has described its operators
	broken   bool
}

// ask sends a request and waits for its response. The plugin's refusal is a Fatal error.
func (p *process) ask(request pluginrpc.Request) (response pluginrpc.Response, err error) {
	timeout, setting := p.pool.settings.startTimeout, "start_timeout"
	if request.Run != nil {
		timeout, setting = p.pool.settings.timeout, "timeout"
	}
	_ = p.link.Send(request) // A broken stream ends p.answers too.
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
	if p.child.pid() == 0 { // The caller answers when it has time, and may be in a debugger.
		deadline.Stop()
	}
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
			return nil, timeLimitError{p.fault("did not answer within %v; if it needs longer, raise the plugin's `%s`", timeout, setting)}
		case <-check.C:
			stopped := isStopped(p.child.pid())
			if stopped && wasStopped {
				return nil, p.fault("was stopped by a signal")
			}
			wasStopped = stopped
		}
	}
}

// timeLimitError tells the engine that each further try may take as long.
type timeLimitError struct{ error }

func (e timeLimitError) Unwrap() error { return e.error }
func (timeLimitError) TimeLimit()      {}

// fault gives the process up, and says why with its last words.
func (p *process) fault(format string, args ...any) error {
	p.broken = true
	p.end() // It kills the process.
	<-p.child.exited
	if p.pool.life.Err() != nil {
		return errClosed
	}
	fate := "the plugin's process " + fmt.Sprintf(format, args...)
	words, unlogged := p.child.output.lastWords()
	if p.serving {
		p.pool.config.Log.Warn(fate)
		p.pool.crashes.add(unlogged)
	}
	return op.Transient(errors.New(fate + words))
}

func (p *process) malformed(err error) error {
	p.broken = true
	return op.Fatal(fmt.Errorf("the plugin's reply breaks the protocol: %w", err))
}

// setUp prepares a step if this process has not seen it.
func (p *process) setUp(step *pluginrpc.Setup) (*pluginrpc.Dataset, error) {
	if dataset, ok := p.ready[step.Step]; ok {
		return dataset, nil
	}
	response, err := p.ask(pluginrpc.Request{Setup: step})
	if err != nil {
		return nil, fmt.Errorf("setting up %s.%s: %w", p.pool.config.Name, step.Operator, err)
	}
	p.ready[step.Step] = response.Dataset
	p.charge(&p.private, max(privateMemory(p.child.pid()), leastPrivate))
	return response.Dataset, nil
}

// leastPrivate is charged for a process that is starting, or that a sandbox keeps the engine from measuring.
// A server then names its plugin if the tenant runs out of memory.
const leastPrivate = 1 << 20

// charge sets one of the process's accounts in the budget.
func (p *process) charge(account *int64, bytes int64) {
	if budget := p.pool.config.Memory; budget != nil && bytes != *account {
		budget.Charge(bytes - *account)
	}
	*account = bytes
}

func (p *process) close() {
	p.end()
	p.child.kill()
	if p.link != nil {
		p.link.close()
	}
	p.child.output.flush()
	_ = p.memory.Close()
	p.charge(&p.shared, 0)
	p.charge(&p.private, 0)
}
