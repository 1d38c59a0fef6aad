package wasmfile

import (
	"fmt"
	"slices"
)

// Op is an opcode. One with a prefix has that in its high byte.
type Op uint16

// The opcodes that the host treats specially or emits.
const (
	OpUnreachable  Op = 0x00
	OpNop          Op = 0x01
	OpBlock        Op = 0x02
	OpLoop         Op = 0x03
	OpIf           Op = 0x04
	OpElse         Op = 0x05
	OpEnd          Op = 0x0b
	OpBr           Op = 0x0c
	OpBrIf         Op = 0x0d
	OpBrTable      Op = 0x0e
	OpReturn       Op = 0x0f
	OpCall         Op = 0x10
	OpCallIndirect Op = 0x11
	OpDrop         Op = 0x1a
	OpLocalGet     Op = 0x20
	OpLocalSet     Op = 0x21
	OpLocalTee     Op = 0x22
	OpGlobalGet    Op = 0x23
	OpGlobalSet    Op = 0x24
	OpMemoryGrow   Op = 0x40
	OpI32Const     Op = 0x41
	OpI64Const     Op = 0x42
	OpI64LtS       Op = 0x53
	OpI64GeS       Op = 0x59
	OpI64Add       Op = 0x7c
	OpI64Sub       Op = 0x7d
	OpI64ShrU      Op = 0x88
	OpI32WrapI64   Op = 0xa7
	OpI64ExtendU   Op = 0xad
	OpMemoryInit   Op = 0xfc08
	OpMemoryCopy   Op = 0xfc0a
	OpMemoryFill   Op = 0xfc0b
	OpTableInit    Op = 0xfc0c
	OpTableCopy    Op = 0xfc0e
	OpTableGrow    Op = 0xfc0f
	OpTableFill    Op = 0xfc11
)

// NoResult is the type of a block that takes and leaves nothing.
const NoResult = 0x40

// Instruction is one instruction of a function.
type Instruction struct {
	Op Op
	// Index is the immediate of a branch, a call, or an access to a variable.
	Index uint32
	// Raw is its encoding.
	Raw []byte
}

// Instructions decodes f's code into dst's memory. It refuses whatever is not WebAssembly 2.0,
// since an instruction of unknown length could hide others.
func (f Function) Instructions(dst []Instruction) ([]Instruction, error) {
	r := reader{rest: f.Code}
	for dst = dst[:0]; len(r.rest) > 0; {
		dst = append(dst, r.instruction())
	}
	return dst, r.err
}

// AppendRelabelled appends the instruction, with each label that it branches to passed through f.
func (in Instruction) AppendRelabelled(dst []byte, f func(label uint32) uint32) []byte {
	if in.Op != OpBr && in.Op != OpBrIf && in.Op != OpBrTable {
		return append(dst, in.Raw...)
	}
	r := reader{rest: in.Raw[1:]}
	if dst = append(dst, byte(in.Op)); in.Op == OpBrTable {
		dst = AppendU32(dst, r.u32())
	}
	for len(r.rest) > 0 {
		dst = AppendU32(dst, f(r.u32()))
	}
	return dst
}

func (r *reader) instruction() Instruction {
	start := r.rest
	in := Instruction{Op: Op(r.byte())}
	switch op := in.Op; {
	case op >= 0x45 && op <= 0xc4, slices.Contains([]Op{OpUnreachable, OpNop, OpElse, OpEnd, OpReturn, OpDrop, 0x1b, 0xd1}, op):
	case op >= OpLocalGet && op <= 0x26, op == OpBr, op == OpBrIf, op == OpCall, op == 0xd2: // ref.func
		in.Index = r.u32()
	case op >= 0x28 && op <= 0x3e, op == OpCallIndirect: // loads and stores
		r.u32()
		r.u32()
	case op >= OpBlock && op <= OpIf, op == OpI32Const:
		r.skipSigned(5)
		if op != OpI32Const && r.err == nil {
			r.checkBlockType(start[1 : len(start)-len(r.rest)])
		}
	case op == OpI64Const:
		r.skipSigned(10)
	case op == 0x43, op == 0x44: // f32.const, f64.const
		r.take(4 << (op - 0x43))
	case op == OpBrTable:
		r.each(func() { r.u32() })
		r.u32()
	case op == 0x3f, op == OpMemoryGrow:
		r.firstMemory()
	case op == 0x1c: // typed select
		r.valueTypes()
	case op == 0xd0: // ref.null
		r.valueType()
	case op == 0xfc:
		in.Op = op<<8 | r.bulk()
	case op == 0xfd:
		in.Op = op<<8 | r.vector()
	default:
		r.unknown(fmt.Sprintf("%#x", op))
	}
	in.Raw = start[:len(start)-len(r.rest)]
	return in
}

func (r *reader) unknown(opcode string) {
	r.failf("it uses the opcode %s, which is not in WebAssembly 2.0; build without threads, exceptions, tail calls, GC and relaxed SIMD", opcode)
}

func (r *reader) checkBlockType(t []byte) {
	negative := t[len(t)-1]&0x40 != 0
	if negative && (len(t) > 1 || t[0] != NoResult && typeNames[t[0]] == "") {
		r.failf("it uses the block type %#x, which is not in WebAssembly 2.0", t)
	}
}

func (r *reader) firstMemory() {
	if r.byte() != 0 {
		r.failf("it uses more than one memory")
	}
}

func (r *reader) bulk() Op {
	op := r.u32()
	switch op {
	case 0, 1, 2, 3, 4, 5, 6, 7: // saturating conversions
	case 8:
		r.u32()
		r.firstMemory()
	case 9, 13, 15, 16, 17:
		r.u32()
	case 10:
		r.firstMemory()
		r.firstMemory()
	case 11:
		r.firstMemory()
	case 12, 14:
		r.u32()
		r.u32()
	default:
		r.unknown(fmt.Sprintf("0xfc %#x", op))
	}
	return Op(op)
}

// vector accepts only the shortest encoding of an opcode: wazero reads a padded one differently.
func (r *reader) vector() Op {
	op := r.byte()
	switch {
	case op >= 0x80:
		if high := r.byte(); high != 1 {
			r.unknown(fmt.Sprintf("0xfd %#x %#x", op, high))
		}
	case op <= 0x0b, op >= 0x54 && op <= 0x5d: // loads and stores
		r.u32()
		r.u32()
		if op >= 0x54 && op <= 0x5b {
			r.byte()
		}
	case op <= 0x0d: // const and shuffle
		r.take(16)
	case op >= 0x15 && op <= 0x22: // lanes
		r.byte()
	}
	return Op(op)
}
