package subprocess

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
)

func startProcess(pool *pool) (*process, *pluginrpc.Description, error) {
	file, err := newSharedFile()
	if err != nil {
		return nil, nil, fmt.Errorf("creating shared memory: %w", err)
	}
	p := &process{pool: pool, started: time.Now(), memory: pluginrpc.Memory{File: file}, ready: map[int]*pluginrpc.Dataset{}}
	var life context.Context
	life, p.end = context.WithCancel(pool.life)

	p.charge(&p.private, leastPrivate)
	description, err := p.connect(life)
	if err != nil {
		p.close()
		return nil, nil, err
	}
	p.serving = true
	return p, description, nil
}

func (p *process) connect(life context.Context) (*pluginrpc.Description, error) {
	start := p.runCommand
	if p.pool.forker != nil {
		start = p.fork
	}
	if err := start(life); err != nil {
		return nil, err
	}
	p.answers = make(chan []byte, 1)
	go p.receive(life)

	response, err := p.ask(pluginrpc.Request{Describe: &pluginrpc.Describe{Assets: p.pool.settings.assets}})
	if err == nil && response.Description == nil {
		err = errors.New("it did not describe its operators")
	}
	return response.Description, err
}

func (p *process) receive(life context.Context) {
	defer close(p.answers)
	for {
		data, err := p.link.Receive()
		if err != nil {
			return
		}
		select {
		case p.answers <- data:
		case <-life.Done():
			return
		}
	}
}
