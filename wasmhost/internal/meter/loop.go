package meter

import wf "github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmfile"

// loop starts the loop at code[0], with a check of the fuel on each round.
//
// A call anywhere in a loop, even one that is rarely made, makes wazero keep the loop's variables on
// the stack, which halves the speed of a tight one. So a loop that has no call of its own is put
// inside another, and goes round that one to refuel:
//
//	loop                          ;; added
//	  if (fuel < 0) refuel
//	  loop
//	    if (fuel >= 0)            ;; added; this form compiles to one branch that is not taken
//	      ...
//	    else br 2
func (f *function) loop(code []wf.Instruction) {
	f.out = append(f.out, code[0].Raw...)
	f.checkFuel()
	if isTight(code[1:]) {
		f.out = append(f.out, code[0].Raw...)
		f.with(wf.OpLocalGet, f.fuelLocal).i64(0).op(wf.OpI64GeS).op(wf.OpIf)
		f.out = append(f.out, code[0].Raw[1:]...) // the loop's type
		f.tightDepth = 1
	}
}

// isTight reports whether a loop's body has no loop, and nothing that compiles to a call.
func isTight(body []wf.Instruction) bool {
	depth := 0
	for _, in := range body {
		switch in.Op {
		case wf.OpBlock, wf.OpIf:
			depth++
		case wf.OpEnd:
			if depth--; depth < 0 {
				return true
			}
		case wf.OpLoop, wf.OpCall, wf.OpCallIndirect, wf.OpMemoryCopy, wf.OpMemoryFill:
			return false
		}
	}
	return false
}

// inTightLoop writes an instruction, and makes its branches pass the added blocks too.
func (f *function) inTightLoop(in wf.Instruction) {
	switch in.Op {
	case wf.OpBlock, wf.OpIf:
		f.tightDepth++
	case wf.OpEnd:
		if f.tightDepth--; f.tightDepth == 0 {
			f.op(wf.OpElse).with(wf.OpBr, 2).op(wf.OpEnd).op(wf.OpEnd)
		}
	}
	f.out = in.AppendRelabelled(f.out, func(label uint32) uint32 {
		switch loop := f.tightDepth - 1; {
		case label == loop:
			return label + 1
		case label > loop:
			return label + 2
		}
		return label
	})
}
