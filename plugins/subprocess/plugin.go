// Package subprocess runs operators and sources in other processes, over hashicorp/go-plugin, with
// their samples in shared memory. docs/reference/subprocess-protocol.md specifies what those processes do.
package subprocess

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
)

// Plugin is a pool of processes that all run one command.
type Plugin struct {
	config   Config
	pool     *pool
	provider op.Provider
	files    fileDigests

	mu    sync.Mutex
	steps map[string]*pluginrpc.Setup // by their JSON, so that binding a step again sets up nothing
}

// Load starts the command once and asks what it offers. More processes start as calls need them.
// The context bounds only this call.
func Load(ctx context.Context, config Config) (*Plugin, error) {
	if len(config.Command) == 0 {
		return nil, errors.New("its command is empty: give the program and its arguments as a list")
	}
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	config.Log = config.Log.With("plugin", config.Name)
	settings, err := readSettings(config)
	if err != nil {
		return nil, err
	}
	p := &Plugin{config: config, steps: map[string]*pluginrpc.Setup{}}
	assets, err := p.files.ofAssets(settings.assets)
	if err != nil {
		return nil, err
	}
	var description *pluginrpc.Description
	if p.pool, description, err = newPool(ctx, config, settings); err != nil {
		return nil, err
	}
	if len(description.Operators) == 0 {
		return nil, errors.Join(errors.New("it serves no operators: pass them to serve(...) in Python, or cedar.New in Go"), p.Close())
	}
	for _, o := range description.Operators {
		if err := p.offer(o, digest(o.Code, assets, settings.env)); err != nil {
			return nil, errors.Join(err, p.Close())
		}
	}
	return p, nil
}

func (p *Plugin) offer(o pluginrpc.Operator, code string) error {
	if err := o.Check(); err != nil {
		return err
	}
	if o.Code == "" {
		return fmt.Errorf("operator %s has no `code`, which caches and checkpoints need", o.Name)
	}
	for _, param := range o.Params {
		if param.Type == op.Steps || param.Type == op.Sources {
			return fmt.Errorf("operator %s has a parameter of the type %s, which a subprocess cannot take", o.Name, param.Type)
		}
	}
	switch o.Kind {
	case op.Reader:
		p.provider.Sources = append(p.provider.Sources, op.Source{Spec: o.Spec, Code: code,
			Open: func(ctx context.Context, params op.Params, _ op.Env) (op.Dataset, error) {
				return p.open(ctx, o, code, params)
			}})
	case op.Map, op.BatchMap, op.Filter, op.FlatMap:
		p.provider.Operators = append(p.provider.Operators, op.Operator{Spec: o.Spec, Code: code, Libraries: o.Libraries,
			Bind: func(cfg op.Config) (*op.Step, error) { return p.bind(o.Spec, cfg) }})
	default:
		return fmt.Errorf("operator %s has the kind %s, which a subprocess cannot provide", o.Name, o.Kind)
	}
	return nil
}

// Provider returns the plugin's operators and sources, whose names have no prefix.
func (p *Plugin) Provider() op.Provider { return p.provider }

// Close ends every process, and waits for that. Calls that are still running fail.
func (p *Plugin) Close() error {
	p.pool.close()
	return nil
}
