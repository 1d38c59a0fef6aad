package wasmhost

import (
	"errors"

	"github.com/tetratelabs/wazero/api"

	"github.com/cedar-engine/cedar-engine/wasmhost/internal/meter"
	"github.com/cedar-engine/cedar-engine/wasmhost/internal/pages"
)

// snapshot is an instance as it was after set-up. Crates keep a generator between calls, so a module
// that uses getrandom starts each sample from it.
type snapshot struct {
	memory  pages.Snapshot
	size    int
	buffer  []byte
	globals map[api.MutableGlobal]uint64
}

// rewind takes the snapshot the first time, and goes back to it after that.
func (in *instance) rewind() error {
	s := in.snapshot
	if s == nil {
		s = &snapshot{size: len(in.memory.bytes), buffer: in.buffer, globals: map[api.MutableGlobal]uint64{}}
		for _, index := range in.plugin.mutableGlobals {
			global := in.module.ExportedGlobal(meter.Global(index)).(api.MutableGlobal)
			s.globals[global] = global.Get()
		}
		var err error
		if s.memory, err = pages.Take(in.memory.bytes); err == nil {
			in.snapshot = s
		}
		return err
	}
	in.buffer = s.buffer
	for global, value := range s.globals {
		global.Set(value)
	}
	if len(in.memory.bytes) > s.size {
		// The guest's allocator forgets the pages that it has added, and would add more for each sample.
		// wazero cannot shrink a memory, but it takes whatever Reallocate returns.
		clear(in.memory.bytes[s.size:])
		in.memory.shrinkTo = s.size
		if _, ok := in.module.Memory().Grow(1); !ok {
			return errors.New("its memory has reached the maximum that the module declares")
		}
	}
	return s.memory.Restore()
}
