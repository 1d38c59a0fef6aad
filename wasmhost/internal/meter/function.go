package meter

import (
	"slices"

	wf "github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmfile"
)

const (
	// shortFunction is the most instructions that a function which calls nothing runs unchecked.
	shortFunction = 256
	// longFunction is the size above which fuel is also checked after calls: a deep recursion
	// passes no entry and no loop on its way back up.
	longFunction = 8192
	// bulkShift charges a bulk memory instruction one unit for each 16 bytes.
	bulkShift = 4
	// frameOverhead estimates a call's native stack, apart from its variables.
	frameOverhead = 128
)

// function rewrites one function after another. The fuel lives in a local, which the compiler can
// keep in a register, and is in its global only across calls.
type function struct {
	*rewriter
	emitter
	code []wf.Instruction
	// offsets counts metered offsets from the start of out.
	offsets Offsets
	// The indexes of the added locals.
	fuelLocal, lengthLocal uint32
	// frame is the stack that the function is charged, or 0 if it calls nothing.
	frame int64
	// tightDepth counts the open blocks from a tight loop inwards, or is 0 outside one.
	tightDepth uint32
}

func (f *function) rewrite(original wf.Function) (err error) {
	if f.code, err = original.Instructions(f.code); err != nil {
		return err
	}
	f.tightDepth = 0
	f.declareLocals(original)
	at := original.Offset
	f.offsets = append(f.offsets[:0], offset{0, at})
	f.enter(original.Results)
	for rest := f.code; len(rest) > 0; {
		n, cost := straightRun(rest)
		if cost > 0 {
			f.with(wf.OpLocalGet, f.fuelLocal).i64(cost).op(wf.OpI64Sub).with(wf.OpLocalSet, f.fuelLocal)
		}
		for i := range n {
			f.offsets = append(f.offsets, offset{len(f.out), at})
			at += len(rest[i].Raw)
			f.instruction(rest[i:])
		}
		rest = rest[n:]
	}
	f.leave()
	f.op(wf.OpEnd)
	return nil
}

func (f *function) declareLocals(original wf.Function) {
	count, size := uint32(len(original.Params)), frameOverhead+8*int64(len(original.Params))
	f.out = wf.AppendU32(f.out[:0], uint32(len(original.Locals)+2))
	for _, run := range original.Locals {
		f.out = append(wf.AppendU32(f.out, run.Count), run.Type)
		count, size = count+run.Count, size+8*int64(run.Count)
		if run.Type == wf.V128 {
			size += 8 * int64(run.Count)
		}
	}
	f.out = append(f.out, 1, wf.I64, 1, wf.I32)
	f.fuelLocal, f.lengthLocal, f.frame = count, count+1, 0
	if slices.ContainsFunc(f.code, func(in wf.Instruction) bool { return in.Op == wf.OpCall || in.Op == wf.OpCallIndirect }) {
		f.frame = size
	}
}

// enter opens a block that the function's own last `end` closes. It takes the place of the
// function's label, so that branches out of the function pass through leave.
func (f *function) enter(results []wf.ValueType) {
	f.loadFuel()
	if f.frame > 0 {
		f.addTo(f.stack, -f.frame).trapIfNegative(f.stack)
	}
	if f.frame > 0 || len(f.code) > shortFunction {
		f.checkFuel()
	}
	f.op(wf.OpBlock)
	f.out = wf.AppendSigned(f.out, int64(f.addType(wf.Signature{Results: results})))
}

func (f *function) leave() {
	f.storeFuel()
	if f.frame > 0 {
		f.addTo(f.stack, f.frame)
	}
}

// straightRun measures the instructions up to the next place where control can leave or join.
func straightRun(code []wf.Instruction) (n int, cost int64) {
	for i, in := range code {
		switch in.Op {
		case wf.OpBlock, wf.OpNop:
		case wf.OpLoop, wf.OpElse, wf.OpEnd:
			return i + 1, cost
		case wf.OpIf, wf.OpBr, wf.OpBrIf, wf.OpBrTable, wf.OpReturn, wf.OpUnreachable:
			return i + 1, cost + 1
		default:
			cost++
		}
	}
	return len(code), cost
}

// instruction rewrites code[0].
func (f *function) instruction(code []wf.Instruction) {
	in := code[0]
	switch in.Op {
	case wf.OpLoop:
		f.loop(code)
		return
	case wf.OpReturn:
		f.leave()
	case wf.OpCall, wf.OpCallIndirect:
		f.call(in)
		return
	case wf.OpMemoryInit, wf.OpMemoryCopy, wf.OpMemoryFill:
		f.chargeLength(bulkShift)
	case wf.OpTableInit, wf.OpTableCopy, wf.OpTableFill:
		f.chargeLength(0)
	case wf.OpTableGrow:
		f.with(wf.OpLocalTee, f.lengthLocal).with(wf.OpGlobalGet, f.table).with(wf.OpLocalGet, f.lengthLocal)
		f.op(wf.OpI64ExtendU).op(wf.OpI64Sub).with(wf.OpGlobalSet, f.table).trapIfNegative(f.table)
	}
	if f.tightDepth > 0 {
		f.inTightLoop(in)
	} else {
		f.out = append(f.out, in.Raw...)
	}
}

func (f *function) call(in wf.Instruction) {
	f.storeFuel()
	f.out = append(f.out, in.Raw...)
	f.loadFuel()
	if in.Op == wf.OpCallIndirect || in.Index < uint32(len(f.module.Imports)) {
		f.trapIfNegative(f.stop) // An import can take long, and costs no fuel.
	}
	if len(f.code) > longFunction {
		f.checkFuel()
	}
}

// chargeLength charges for the operand on top of the stack, and leaves it there.
func (f *function) chargeLength(shift int64) {
	f.with(wf.OpLocalTee, f.lengthLocal).with(wf.OpLocalGet, f.fuelLocal).with(wf.OpLocalGet, f.lengthLocal)
	f.op(wf.OpI64ExtendU).i64(shift).op(wf.OpI64ShrU).op(wf.OpI64Sub).with(wf.OpLocalSet, f.fuelLocal)
	f.checkFuel()
}

func (f *function) checkFuel() {
	f.with(wf.OpLocalGet, f.fuelLocal).ifNegative()
	f.with(wf.OpLocalGet, f.fuelLocal).with(wf.OpCall, f.refuel).with(wf.OpLocalSet, f.fuelLocal).op(wf.OpEnd)
}

func (f *function) loadFuel()  { f.with(wf.OpGlobalGet, f.fuel).with(wf.OpLocalSet, f.fuelLocal) }
func (f *function) storeFuel() { f.with(wf.OpLocalGet, f.fuelLocal).with(wf.OpGlobalSet, f.fuel) }
