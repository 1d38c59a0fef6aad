package main

import (
	"context"

	"github.com/tetratelabs/wazero"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// unmetered returns a function that runs an operator of the module as it was compiled, with no
// guard at all. It does not even read the reply, so all of the host's work counts as metering.
func unmetered(module []byte, operator int, times int64, input record.Field) func() {
	ctx := context.Background()
	runtime := wazero.NewRuntime(ctx)
	host := runtime.NewHostModuleBuilder("cedar_v1")
	for name, f := range map[string]any{
		"reply": func(_ int32) int32 { return -1 },
		"fail":  func(_, _, _ int32) { panic("the guest failed") },
		"panic": func(_, _, _, _, _ int32) { panic("the guest panicked") },

		"log_sample": func(_, _, _, _ int32) {},
	} {
		host.NewFunctionBuilder().WithFunc(f).Export(name)
	}
	must(host.Instantiate(ctx))
	guest := must(runtime.InstantiateWithConfig(ctx, module, wazero.NewModuleConfig().WithStartFunctions("_initialize")))

	const tableRoom = 1024
	buffer := must(guest.ExportedFunction("cedar_buffer").Call(ctx, uint64(2*tableRoom+len(input.Value.Data))))[0]
	send := func(field record.Field) {
		entries := []record.Entry{{Sample: record.Sample{Fields: []record.Field{field}}}}
		guest.Memory().Write(uint32(buffer), record.AppendTable(nil, entries, func(data []byte) uint64 {
			address := (buffer + tableRoom) &^ (record.FrameAlign - 1)
			guest.Memory().Write(uint32(address), data)
			return address
		}))
	}
	send(record.Field{Name: "times", Value: record.NewScalar(times)})
	must(guest.ExportedFunction("cedar_setup").Call(ctx, 0, uint64(operator), 0, buffer))
	run := guest.ExportedFunction("cedar_run")
	return func() {
		send(input)
		must(run.Call(ctx, 0, buffer))
	}
}
