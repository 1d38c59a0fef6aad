package wasmfile

import "unicode/utf8"

// These are the limits that browsers set, so every toolchain keeps to them.
const (
	maxLocals = 50_000
	maxValues = 1000 // parameters, or results
)

// maxAllLocals bounds what a few bytes of declarations can make the compiler allocate.
const maxAllLocals = 1 << 24

func (m *Module) parseSection(id byte, r *reader) error {
	switch id {
	case CustomSection:
		name := r.name()
		m.Customs = append(m.Customs, Custom{name, r.take(uint32(len(r.rest)))})
	case TypeSection:
		r.each(func() { m.Types = append(m.Types, r.signature()) })
	case ImportSection:
		r.each(func() { m.parseImport(r) })
	case FunctionSection:
		r.each(func() { m.Functions = append(m.Functions, Function{Signature: m.typeAt(r)}) })
	case TableSection:
		r.each(func() { r.valueType(); m.TableEntries += int64(r.limits()) })
	case MemorySection:
		r.each(func() { m.Memories++; m.MemoryPages += int64(r.limits()) })
	case GlobalSection:
		r.each(func() { m.parseGlobal(r) })
	case ExportSection:
		r.each(func() {
			name := r.name()
			m.Exports[name] = Export{r.byte(), r.u32()}
		})
	case StartSection, DataCountSection:
		r.u32()
	case ElementSection:
		r.each(r.skipElements)
	case CodeSection:
		m.parseCode(r)
	case DataSection:
		r.each(r.skipData)
	}
	r.expectEnd()
	return r.err
}

func (r *reader) name() string {
	name := r.bytes()
	if !utf8.Valid(name) {
		r.failf("it has a name that is not UTF-8")
	}
	return string(name)
}

func (r *reader) signature() Signature {
	if form := r.byte(); form != 0x60 {
		r.failf("it uses the type %#x, which is not in WebAssembly 2.0", form)
	}
	s := Signature{r.valueTypes(), r.valueTypes()}
	if max(len(s.Params), len(s.Results)) > maxValues {
		r.failf("a function has more than %d parameters or results", maxValues)
	}
	return s
}

func (m *Module) typeAt(r *reader) Signature {
	index := r.u32()
	if uint64(index) >= uint64(len(m.Types)) {
		r.failf("it has no type %d", index)
		return Signature{}
	}
	return m.Types[index]
}

func (m *Module) parseImport(r *reader) {
	module, name := r.name(), r.name()
	if r.byte() != 0 {
		r.failf("it imports %q from %q, but a plugin must define its own memory, tables and globals", name, module)
	}
	m.Imports = append(m.Imports, Import{module, name, m.typeAt(r)})
}

func (m *Module) parseGlobal(r *reader) {
	r.valueType()
	if r.byte() != 0 {
		m.MutableGlobals = append(m.MutableGlobals, m.Globals)
	}
	r.skipExpression()
	m.Globals++
}

func (m *Module) parseCode(r *reader) {
	size := len(r.rest)
	if count := r.u32(); uint64(count) != uint64(len(m.Functions)) {
		r.failf("it declares %d functions and defines %d", len(m.Functions), count)
	}
	var all uint64
	for i := 0; i < len(m.Functions) && r.err == nil; i++ {
		f, body := &m.Functions[i], reader{rest: r.bytes()}
		locals := uint64(len(f.Params))
		body.each(func() {
			run := Locals{body.u32(), body.valueType()}
			f.Locals, locals = append(f.Locals, run), locals+uint64(run.Count)
		})
		if all += locals; locals > maxLocals || all > maxAllLocals {
			r.failf("it has too many local variables")
		}
		f.Code, f.Offset = body.rest, size-len(r.rest)-len(body.rest)
		if body.err != nil {
			r.fail(body.err)
		}
	}
}

func (r *reader) skipElements() {
	const passive, explicit, expressions = 1, 2, 4
	flags := r.u32()
	if flags&passive == 0 {
		if flags&explicit != 0 {
			r.u32()
		}
		r.skipExpression()
	}
	switch {
	case flags&(passive|explicit) == 0:
	case flags&expressions != 0:
		r.valueType()
	default:
		r.byte()
	}
	if flags&expressions != 0 {
		r.each(r.skipExpression)
	} else {
		r.each(func() { r.u32() })
	}
}

func (r *reader) skipData() {
	const passive, explicit = 1, 2
	flags := r.u32()
	if flags == explicit {
		r.u32()
	}
	if flags != passive {
		r.skipExpression()
	}
	r.bytes()
}
