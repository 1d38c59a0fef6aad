package subprocess

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
)

// dataset is a plugin's source: a step from an index to a whole sample.
type dataset struct {
	info   op.DatasetInfo
	kernel *kernel
	lists  bool // as in pluginrpc.Dataset
}

func (p *Plugin) open(ctx context.Context, o pluginrpc.Operator, code string, params op.Params) (op.Dataset, error) {
	s, err := p.newStep(o.Spec, op.Config{ID: op.SourceStep, Params: params})
	if err != nil {
		return nil, err
	}
	files, err := p.files.ofParams(o.Spec, op.Config{Params: params, Env: p.config.Env})
	if err != nil {
		return nil, err
	}
	opened := o.Dataset
	if opened == nil {
		err = p.pool.call(ctx, time.Time{}, func(proc *process, _ *claim) (err error) {
			opened, err = proc.setUp(s.setup)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if opened == nil || opened.Len < 0 {
		return nil, errors.New("the plugin gives no length for its source")
	}
	schema := record.Schema{Open: o.Opaque}
	for _, port := range o.Writes {
		schema = schema.With(port.Field, port.Type)
	}
	info := op.DatasetInfo{
		Len: opened.Len, Classes: opened.Classes, Schema: schema,
		Fingerprint: digest(code, files, strconv.FormatInt(opened.Len, 10), opened.Classes),
		Computes:    true, Random: true,
	}
	if opened.Columns {
		info.Random, info.Gathered = false, true
		return &table{info: info, pool: p.pool, step: s}, nil
	}
	if opened.Stream != nil {
		// Its length is an estimate, which may differ from rank to rank.
		info.Fingerprint = digest(code, files, strconv.Itoa(opened.Stream.Shards), opened.Classes)
		return newStream(p.pool, s.setup, info, *opened.Stream)
	}
	return &dataset{kernel: newKernel(p.pool, s), info: info, lists: opened.Lists}, nil
}

func (d *dataset) Info() op.DatasetInfo { return d.info }

func (d *dataset) Read(ctx context.Context, c *op.Chunk, want func(field string) bool) error {
	for it := range c.Live() {
		it.Key = strconv.FormatInt(it.Index, 10)
		it.Fields = append(it.Fields[:0], record.Field{Name: pluginrpc.IndexField, Value: record.NewScalar(it.Index)})
	}
	if err := d.kernel.Run(ctx, c); err != nil {
		return err
	}
	for it := range c.Live() {
		it.Fields = slices.DeleteFunc(it.Fields, func(f record.Field) bool { return !want(f.Name) })
	}
	return nil
}

// Close does nothing: the processes are the plugin's.
func (d *dataset) Close() error { return nil }
