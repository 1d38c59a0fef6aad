// Package meter rewrites a module so that it counts its instructions, keeps returning to Go, and
// stays within limits on its stack and tables.
//
// Go cannot preempt compiled guest code, so an unguarded endless loop freezes the whole process at
// the next garbage collection. wazero's own guard, WithCloseOnContextDone, slows tight loops many
// times over and misses recursion.
//
// Everything that the rewriter adds comes after what the module has, so no index moves.
package meter

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/tetratelabs/wazero"

	wf "github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmfile"
)

// What a rewritten module exports. All but Start are mutable i64 globals.
const (
	// Fuel counts down by one for each instruction. Granted less Fuel is the count so far.
	Fuel    = "cedar:fuel"
	Granted = "cedar:granted"
	// Stop makes the guest trap soon after another goroutine makes it negative.
	Stop = "cedar:stop"
	// Stack and Table are the bytes and the entries left. A negative one is why the guest trapped.
	Stack = "cedar:stack"
	Table = "cedar:table"
	// Probe is the number of pages that the next refuelling asks for, and is 0 from then on. A host that sets it
	// can therefore tell that request from the guest's own, run code of its own, and refuse it.
	Probe = "cedar:probe"
	// Start is the start function, if there was one. The host calls it once it can set Stop.
	Start = "cedar:start"
)

// Global is the name under which a rewritten module exports a mutable global of its own.
func Global(index uint32) string { return fmt.Sprint("cedar:global:", index) }

// quantum is the number of instructions between returns to Go: well under a millisecond.
const quantum = 1 << 20

// Limits are built into the rewritten module.
type Limits struct {
	StackBytes   int64
	TableEntries int64
}

type rewriter struct {
	module *wf.Module
	// The indexes of the added globals and of the added function.
	fuel, granted, stop, stack, table, probe uint32
	refuel                                   uint32
	// types holds the added signatures, and typeIndex finds them by their encoding.
	types     []byte
	typeIndex map[string]uint32
}

// Rewrite returns the metered form of a module, which is safe to run only if the module passes
// Validate. It drops the custom sections but for function names, since debug information would point
// at the wrong code.
func Rewrite(m *wf.Module, limits Limits) ([]byte, error) { return rewrite(m, limits, nil) }

func rewrite(m *wf.Module, limits Limits, offsets *Offsets) ([]byte, error) {
	if m.Memories == 0 {
		return nil, errors.New("the module has no memory")
	}
	r := &rewriter{module: m, refuel: uint32(len(m.Imports) + len(m.Functions)), typeIndex: map[string]uint32{}}
	sections := maps.Clone(m.Sections)
	r.addGlobals(sections, limits)

	code := wf.AppendU32(nil, uint32(len(m.Functions)+1))
	f := function{rewriter: r}
	for _, original := range m.Functions {
		if err := f.rewrite(original); err != nil {
			return nil, fmt.Errorf("bad WebAssembly module: %w", err)
		}
		code = wf.AppendBytes(code, f.out)
		if offsets != nil {
			for _, o := range f.offsets {
				*offsets = append(*offsets, offset{len(code) - len(f.out) + o.metered, o.original})
			}
		}
	}
	sections[wf.CodeSection] = wf.AppendBytes(code, r.refuelBody())
	refuelType := r.addType(wf.Signature{Params: []wf.ValueType{wf.I64}, Results: []wf.ValueType{wf.I64}})
	sections[wf.FunctionSection] = wf.Extend(sections[wf.FunctionSection], 1, wf.AppendU32(nil, refuelType))
	sections[wf.TypeSection] = wf.Extend(sections[wf.TypeSection], len(r.typeIndex), r.types)
	customs := m.FunctionNames()
	if offsets != nil {
		customs = append(customs, oneLine...)
	}
	return (&wf.Module{Sections: sections, Customs: customs}).Encode(), nil
}

// Validate proves that the guest's code names none of the variables that Rewrite adds. Call it only
// on a module that Rewrite has accepted: wazero allocates by counts that it has not checked.
func Validate(ctx context.Context, m *wf.Module) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("the validator failed on it: %v", r)
		}
		if err != nil {
			err = fmt.Errorf("bad WebAssembly module: %w", err)
		}
	}()
	runtime := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigInterpreter())
	_, err = runtime.CompileModule(ctx, (&wf.Module{Sections: m.Sections}).Encode())
	return errors.Join(err, runtime.Close(ctx))
}

func (r *rewriter) addGlobals(sections map[byte][]byte, limits Limits) {
	added := []struct {
		name    string
		index   *uint32
		initial int64
	}{
		{Fuel, &r.fuel, quantum},
		{Granted, &r.granted, quantum},
		{Stop, &r.stop, 0},
		{Stack, &r.stack, limits.StackBytes},
		{Table, &r.table, limits.TableEntries - r.module.TableEntries},
		{Probe, &r.probe, 0},
	}
	const mutable = 1
	var globals, exports []byte
	for i, g := range added {
		*g.index = r.module.Globals + uint32(i)
		globals = append(wf.AppendSigned(append(globals, wf.I64, mutable, byte(wf.OpI64Const)), g.initial), byte(wf.OpEnd))
		exports = wf.AppendU32(append(wf.AppendBytes(exports, g.name), wf.GlobalExport), *g.index)
	}
	for _, index := range r.module.MutableGlobals {
		exports = wf.AppendU32(append(wf.AppendBytes(exports, Global(index)), wf.GlobalExport), index)
	}
	sections[wf.GlobalSection] = wf.Extend(sections[wf.GlobalSection], len(added), globals)
	sections[wf.ExportSection] = wf.Extend(sections[wf.ExportSection], len(added)+len(r.module.MutableGlobals), exports)
	if start, ok := sections[wf.StartSection]; ok {
		export := append(append(wf.AppendBytes(nil, Start), wf.FunctionExport), start...)
		sections[wf.ExportSection] = wf.Extend(sections[wf.ExportSection], 1, export)
		delete(sections, wf.StartSection)
	}
}

func (r *rewriter) addType(s wf.Signature) uint32 {
	encoded := s.Append(nil)
	index, ok := r.typeIndex[string(encoded)]
	if !ok {
		index = uint32(len(r.module.Types) + len(r.typeIndex))
		r.types, r.typeIndex[string(encoded)] = append(r.types, encoded...), index
	}
	return index
}

// refuelBody is a function from the fuel left to new fuel. Growing the memory, even by nothing, returns to
// Go without an import, which would move every function's index.
func (r *rewriter) refuelBody() []byte {
	e := emitter{out: []byte{0}} // no locals
	e.with(wf.OpGlobalGet, r.granted).i64(quantum).op(wf.OpI64Add)
	e.with(wf.OpLocalGet, 0).op(wf.OpI64Sub).with(wf.OpGlobalSet, r.granted)
	e.with(wf.OpGlobalGet, r.probe).op(wf.OpI32WrapI64).i64(0).with(wf.OpGlobalSet, r.probe)
	e.with(wf.OpMemoryGrow, 0).op(wf.OpDrop)
	e.trapIfNegative(r.stop).i64(quantum).op(wf.OpEnd)
	return e.out
}
