// Package wasmfile reads and writes the WebAssembly binary format.
//
// Parse checks every count against the bytes that follow it, which wazero does not before it
// allocates. It leaves type checking to wazero.
package wasmfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	magic  = "\x00asm"
	header = magic + "\x01\x00\x00\x00"
)

// ErrNotWasm is the error for a file of another format.
var ErrNotWasm = errors.New("it is not a WebAssembly module")

// ValueType is the type of a value.
type ValueType = byte

// The value types that the host names.
const (
	I32  ValueType = 0x7f
	I64  ValueType = 0x7e
	V128 ValueType = 0x7b
)

var typeNames = [256]string{I32: "i32", I64: "i64", 0x7d: "f32", 0x7c: "f64", V128: "v128", 0x70: "funcref", 0x6f: "externref"}

// The ids of sections.
const (
	CustomSection byte = iota
	TypeSection
	ImportSection
	FunctionSection
	TableSection
	MemorySection
	GlobalSection
	ExportSection
	StartSection
	ElementSection
	CodeSection
	DataSection
	DataCountSection
)

var sectionOrder = []byte{
	TypeSection, ImportSection, FunctionSection, TableSection, MemorySection, GlobalSection,
	ExportSection, StartSection, ElementSection, DataCountSection, CodeSection, DataSection,
}

// The kinds of export.
const (
	FunctionExport byte = 0
	MemoryExport   byte = 2
	GlobalExport   byte = 3
)

// Module is a parsed module. Its slices alias the file.
type Module struct {
	// Sections and Customs are what Encode writes. The other fields only describe them.
	Sections map[byte][]byte
	Customs  []Custom

	Types     []Signature
	Imports   []Import // all are functions
	Functions []Function
	Exports   map[string]Export
	Globals   uint32
	// MutableGlobals are the indexes of those that code can set.
	MutableGlobals []uint32
	// TableEntries and MemoryPages are the initial sizes of all tables and all memories.
	TableEntries, MemoryPages int64
	Memories                  int
}

// Custom is a custom section.
type Custom struct {
	Name string
	Data []byte
}

// Signature is the type of a function.
type Signature struct{ Params, Results []ValueType }

// String gives a form such as (i32, i64) -> (i32).
func (s Signature) String() string {
	list := func(types []ValueType) string {
		names := make([]string, len(types))
		for i, t := range types {
			names[i] = typeNames[t]
		}
		return "(" + strings.Join(names, ", ") + ")"
	}
	return list(s.Params) + " -> " + list(s.Results)
}

// Append appends the signature's encoding.
func (s Signature) Append(dst []byte) []byte {
	return AppendBytes(AppendBytes(append(dst, 0x60), s.Params), s.Results)
}

// Import is an imported function.
type Import struct {
	Module, Name string
	Signature
}

// Export is what a name exports.
type Export struct {
	Kind  byte
	Index uint32
}

// Function is a function that the module defines.
type Function struct {
	Signature
	Locals []Locals
	Code   []byte
	Offset int // of Code in the code section
}

// Locals is a run of local variables of one type.
type Locals struct {
	Count uint32
	Type  ValueType
}

// Parse reads a module.
func Parse(file []byte) (*Module, error) {
	if !bytes.HasPrefix(file, []byte(magic)) {
		return nil, fmt.Errorf("%w: it starts with %q", ErrNotWasm, file[:min(len(file), 8)])
	}
	if !bytes.HasPrefix(file, []byte(header)) {
		return nil, errors.New("it is a component or a damaged file, not a core WebAssembly module; build for wasm32-unknown-unknown or wasip1")
	}
	m := &Module{Sections: map[byte][]byte{}, Exports: map[string]Export{}}
	r, allowed := reader{rest: file[len(header):]}, sectionOrder
	for len(r.rest) > 0 {
		id, content := r.byte(), r.bytes()
		if id != CustomSection {
			at := slices.Index(allowed, id)
			if at < 0 {
				r.failf("its section %d is unknown or out of order", id)
			}
			allowed, m.Sections[id] = allowed[at+1:], content
		}
		if err := m.parseSection(id, &reader{rest: content}); err != nil {
			r.fail(err)
		}
	}
	if r.err == nil && len(m.Functions) > 0 && m.Sections[CodeSection] == nil {
		r.fail(errTruncated)
	}
	if r.err != nil {
		return nil, fmt.Errorf("bad WebAssembly module: %w", r.err)
	}
	return m, nil
}

// Encode writes the sections, and then the custom ones.
func (m *Module) Encode() []byte {
	file := []byte(header)
	for _, id := range sectionOrder {
		if content, ok := m.Sections[id]; ok {
			file = AppendBytes(append(file, id), content)
		}
	}
	for _, c := range m.Customs {
		file = AppendBytes(append(file, CustomSection), append(AppendBytes(nil, c.Name), c.Data...))
	}
	return file
}

// Custom returns the content of the first custom section of that name, or nil.
func (m *Module) Custom(name string) []byte {
	for _, c := range m.Customs {
		if c.Name == name {
			return c.Data
		}
	}
	return nil
}

// FunctionNames returns a name section that has only the module's function names, which stack
// traces show. It returns none if they are missing or malformed.
func (m *Module) FunctionNames() []Custom {
	const functionNames = 1
	for r := (reader{rest: m.Custom("name")}); len(r.rest) > 0; {
		if id, content := r.byte(), r.bytes(); id == functionNames {
			names := reader{rest: content}
			names.each(func() { names.u32(); names.name() })
			if names.expectEnd(); names.err == nil {
				return []Custom{{"name", AppendBytes([]byte{id}, content)}}
			}
		}
	}
	return nil
}

// Extend returns a section that holds a vector, with count more items. The section may be nil.
func Extend(section []byte, count int, items []byte) []byte {
	r := reader{rest: section}
	total := r.u32() + uint32(count)
	return slices.Concat(AppendU32(nil, total), r.rest, items)
}
