package wasmhost

import (
	"encoding/binary"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	wf "github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmfile"
)

// getrandomModule has the functions that Rust's getrandom crate leaves to a custom backend. The linker
// imports them only if some code can reach them, which is how the host knows that a module draws.
const getrandomModule = "env"

var getrandomImports = map[string]hostFunction{
	"__getrandom_custom":     {2, 1, (*instance).hostRandom}, // version 0.2
	"__getrandom_v03_custom": {2, 1, (*instance).hostRandom}, // 0.3 and later
}

func usesGetrandom(m *wf.Module) bool {
	return slices.ContainsFunc(m.Imports, func(imp wf.Import) bool {
		return imp.Module == getrandomModule && getrandomImports[imp.Name].call != nil
	})
}

// markRandom covers all of a module's operators, since calls through pointers hide which of them draw.
func markRandom(specs []op.Spec, m *wf.Module) {
	if usesGetrandom(m) {
		for i := range specs {
			specs[i].Deterministic = false
		}
	}
}

// seedOf gives a source the same numbers for a record in every epoch, as the engine may cache what it reads.
func (s *step) seedOf(e *record.Entry) uint64 {
	if s.spec.Kind == op.Reader {
		return op.Salt(e.Key)
	}
	return e.Seed
}

// seed starts getrandom's stream. Its salt is not that of the SDK's Rng, or the two would give the same numbers.
func (in *instance) seed(sampleSeed uint64, stepID string) {
	in.random = op.NewRand(sampleSeed, op.Derive(op.Salt(stepID), 1))
}

func (in *instance) hostRandom(stack []uint64) error {
	dst, err := in.memory.view(stack[0], stack[1])
	var word [8]byte
	for len(dst) > 0 {
		binary.LittleEndian.PutUint64(word[:], in.random.Uint64())
		dst = dst[copy(dst, word[:]):]
	}
	stack[0] = 0
	return err
}
