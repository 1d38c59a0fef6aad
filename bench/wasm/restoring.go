package main

import (
	"fmt"
	"os"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/engine/toolchain"
	"github.com/cedar-engine/cedar-engine/wasmhost"
)

// restoring times a module that uses rand, and so starts each sample from a snapshot, against one that does nothing.
func (b *bench) restoring() {
	module := must(toolchain.Build(b.ctx, "bench/wasm/random", toolchain.Options{Output: os.Stderr}))
	random := bench{ctx: b.ctx, plugin: must(wasmhost.Load(b.ctx, module, wasmhost.Options{}))}
	tokens := record.Field{Name: "tokens", Value: record.NewTensor(make([]int32, 32), 32)}
	const samples = 16
	for _, work := range []struct {
		name  string
		input record.Field
		table int64
	}{
		{"128 B", tokens, 1},
		{"150 KB", photo(), 1},
		{"128 B after a set-up of 32 MiB", tokens, 32 << 20},
	} {
		drawing := random.bind("draw_"+work.input.Name, 0, op.Params{"bytes": work.table})
		idle := b.bind("keep_"+work.input.Name, 0, nil)
		r := compare(b.runner(drawing.Kernel, work.input, samples), b.runner(idle.Kernel, work.input, samples))
		b.row(fmt.Sprintf("rand: %s, against doing nothing", work.name), r, samples)
	}
	check(random.plugin.Close())
}
