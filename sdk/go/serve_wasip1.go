package cedar

import (
	"encoding/binary"
	"encoding/json"
	"runtime"
	"slices"
	"unsafe"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// module is the state behind the exports of docs/reference/wasm-abi.md. The host calls one at a time.
var module struct {
	operators []Operator
	steps     []*step
	specs     []byte
	buffer    []byte
	decoder   record.Decoder
}

//go:wasmimport cedar_v1 reply
func hostReply(table unsafe.Pointer) int32

//go:wasmimport cedar_v1 fail
func hostFail(index int32, message string)

//go:wasmimport cedar_v1 asset
func hostAsset(name string, address unsafe.Pointer, capacity int32) int32

// Asset returns the content of a file that the pipeline document lists under the plugin's `assets`.
func Asset(name string) ([]byte, error) {
	size := hostAsset(name, nil, 0)
	if size < 0 {
		return nil, missingAsset(name)
	}
	data := make([]byte, size)
	hostAsset(name, address(data), size)
	return data, nil
}

// Serve is never called in a Wasm module, whose exports the engine calls instead.
func (p *Plugin) Serve() {
	panic("build a Wasm plugin with -buildmode=c-shared")
}

func export(p *Plugin) {
	module.operators = slices.DeleteFunc(slices.Clone(p.operators), func(o Operator) bool { return o.spec.Kind == op.Reader })
}

func address(data []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(data)) }

//go:wasmexport cedar_specs
func specs() unsafe.Pointer {
	list := []op.Spec{}
	for _, o := range module.operators {
		list = append(list, o.spec)
	}
	text, err := json.Marshal(map[string]any{"operators": list})
	if err != nil {
		panic(err)
	}
	module.specs = append(text, 0)
	return address(module.specs)
}

//go:wasmexport cedar_buffer
func buffer(size int32) unsafe.Pointer {
	if int(size) > len(module.buffer) {
		module.buffer = make([]byte, size)
	}
	return address(module.buffer)
}

// decode reads a table whose offsets are addresses. It needs the whole memory as a slice, and only
// a slice's header, not unsafe.Slice, can start at address 0.
func decode(table unsafe.Pointer) []record.Entry {
	header := struct {
		data     uintptr
		len, cap int
	}{0, 1 << 32, 1 << 32}
	memory := *(*[]byte)(unsafe.Pointer(&header))
	size := binary.LittleEndian.Uint32(unsafe.Slice((*byte)(table), 16)[12:])
	entries, err := module.decoder.Decode(unsafe.Slice((*byte)(table), size), memory)
	if err != nil {
		panic(err)
	}
	return entries
}

//go:wasmexport cedar_setup
func setup(_, operator int32, salt uint64, params unsafe.Pointer) {
	o, given := module.operators[operator], decode(params)[0]
	values := map[string]any{}
	for _, param := range o.spec.Params {
		if v := given.Get(param.Name); v != nil {
			values[param.Name] = paramValue(*v, param.Type)
		}
	}
	var s *step
	raw, err := json.Marshal(values)
	if err == nil {
		s, err = o.newStep(raw, salt)
	}
	if err != nil {
		hostFail(0, err.Error())
	}
	module.steps = append(module.steps, s)
}

func paramValue(v Value, t op.ParamType) any {
	switch t {
	case op.Bool:
		return v.Data[0] != 0
	case op.Int:
		return record.Elements[int64](v)[0]
	case op.Float:
		return record.Elements[float64](v)[0]
	case op.Ints:
		return record.Elements[int64](v)
	case op.Floats:
		return record.Elements[float64](v)
	case op.Strings:
		texts := make([]string, len(v.Items))
		for i, item := range v.Items {
			texts[i] = string(item.Data)
		}
		return texts
	case op.Any:
		return json.RawMessage(v.Data)
	}
	return string(v.Data)
}

//go:wasmexport cedar_run
func run(step int32, request unsafe.Pointer) {
	// The collector does not see the addresses in a table, so this keeps replied payloads alive.
	var payloads [][]byte
	for step >= 0 {
		var reply []record.Entry
		var results []Sample
		for i, entry := range decode(request) {
			var err error
			if results, err = module.steps[step].run(results[:0], &entry.Sample); err != nil {
				hostFail(int32(i), err.Error())
			}
			for _, result := range results {
				reply = append(reply, record.Entry{Sample: Sample{Fields: result.Fields}, Origin: uint32(i)})
			}
		}
		first := uintptr(address(module.buffer))
		table := record.AppendTable(nil, reply, func(data []byte) uint64 {
			// The next step may write to a payload, and one outside the host's buffer may be a constant.
			if at := uintptr(address(data)); at < first || at >= first+uintptr(len(module.buffer)) {
				data = record.NewBytes(data).Clone().Data
				payloads = append(payloads, data)
			}
			return uint64(uintptr(address(data)))
		})
		step = hostReply(address(table))
	}
	runtime.KeepAlive(payloads)
}
