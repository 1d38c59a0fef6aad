package meter

import wf "github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmfile"

// emitter writes instructions.
type emitter struct{ out []byte }

func (e *emitter) op(op wf.Op) *emitter {
	e.out = append(e.out, byte(op))
	return e
}

// with writes an instruction and its one unsigned immediate.
func (e *emitter) with(op wf.Op, immediate uint32) *emitter {
	e.out = wf.AppendU32(append(e.out, byte(op)), immediate)
	return e
}

func (e *emitter) i64(v int64) *emitter {
	e.out = wf.AppendSigned(append(e.out, byte(wf.OpI64Const)), v)
	return e
}

// ifNegative takes an i64, and opens a block that the caller ends.
func (e *emitter) ifNegative() *emitter {
	return e.i64(0).op(wf.OpI64LtS).with(wf.OpIf, wf.NoResult)
}

func (e *emitter) trapIfNegative(global uint32) *emitter {
	return e.with(wf.OpGlobalGet, global).ifNegative().op(wf.OpUnreachable).op(wf.OpEnd)
}

func (e *emitter) addTo(global uint32, amount int64) *emitter {
	return e.with(wf.OpGlobalGet, global).i64(amount).op(wf.OpI64Add).with(wf.OpGlobalSet, global)
}
