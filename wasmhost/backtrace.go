package wasmhost

import (
	"debug/dwarf"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cedar-engine/cedar-engine/wasmhost/internal/meter"
	wf "github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmfile"
)

// DevSection marks a module from `plugin build --dev`, whose faults get a backtrace.
const DevSection = "cedar.dev"

// frame is one call in a backtrace. The file may be empty.
type frame struct {
	function, file string
	line           int64
}

// debugInfo finds the source of a dev build's code.
type debugInfo struct {
	dwarf   *dwarf.Data // nil if the compiler wrote none
	offsets meter.Offsets
}

func newDebugInfo(m *wf.Module, offsets meter.Offsets) (d *debugInfo) {
	d = &debugInfo{offsets: offsets}
	defer func() { _ = recover() }() // debug/dwarf is not hardened against malformed input.
	section := func(name string) []byte { return m.Custom(".debug_" + name) }
	// Without DWARF a backtrace still has the functions' names.
	d.dwarf, _ = dwarf.New(section("abbrev"), nil, nil, section("info"), section("line"), nil, section("ranges"), section("str"))
	return d
}

// backtrace turns wazero's report of a trap into a line for each call, innermost first. It leaves out
// Rust's standard library and the SDK. Without debugInfo it names the first few functions.
func (d *debugInfo) backtrace(trap error) string {
	_, trace, _ := strings.Cut(trap.Error(), "\nwasm stack trace:\n")
	var frames []frame
	deadline := time.Now().Add(2 * time.Second) // The guest wrote the DWARF, and its time limit does not reach here.
	for line := range strings.Lines(trace) {
		var offset int
		if name, _, ok := strings.Cut(line, "("); ok {
			frames = append(frames, frame{function: name[strings.IndexByte(name, '.')+1:]})
		} else if _, err := fmt.Sscanf(line, "\t\t0x%x:", &offset); err == nil && d != nil && len(frames) > 0 {
			if found := d.framesAt(uint64(d.offsets.Original(offset)), deadline); len(found) > 0 {
				frames = append(frames[:len(frames)-1], found...)
			}
		}
	}
	frames = slices.DeleteFunc(frames, func(f frame) bool {
		return strings.HasPrefix(f.file, "/rustc/") || strings.Contains(f.file, "/cedar-plugin/src/")
	})
	most := 3
	if d != nil {
		most = 30
	}
	var text string
	for _, f := range frames[:min(len(frames), most)] {
		if f.file != "" {
			f.function += fmt.Sprintf(" at %s:%d", f.file, f.line)
		}
		text += "\n  in " + guestText([]byte(f.function))
	}
	return text
}

// framesAt returns the function at an address after those that are inlined there.
func (d *debugInfo) framesAt(address uint64, deadline time.Time) (frames []frame) {
	if d.dwarf == nil || time.Now().After(deadline) {
		return nil
	}
	defer func() { _ = recover() }() // As in newDebugInfo.
	entries := d.dwarf.Reader()
	unit, err := entries.SeekPC(address)
	if err != nil {
		return nil
	}
	lines, err := d.dwarf.LineReader(unit)
	if err != nil || lines == nil {
		return nil
	}
	place := lineAt(lines, address)
	for _, scope := range slices.Backward(d.functionsAt(entries, address, deadline)) {
		place.function = d.name(scope)
		frames = append(frames, place)
		if file, ok := scope.Val(dwarf.AttrCallFile).(int64); ok {
			place.file = lines.Files()[file].Name
			place.line, _ = scope.Val(dwarf.AttrCallLine).(int64)
		}
	}
	return frames
}

// lineAt reads the whole table, as SeekPC needs one that is sorted.
func lineAt(lines *dwarf.LineReader, address uint64) frame {
	last := dwarf.LineEntry{EndSequence: true}
	for row := last; lines.Next(&row) == nil; last = row {
		if !last.EndSequence && last.Address <= address && address < row.Address {
			return frame{file: last.File.Name, line: int64(last.Line)}
		}
	}
	return frame{}
}

// functionsAt reads to the end of a unit, and returns its functions that hold an address, outermost first.
func (d *debugInfo) functionsAt(entries *dwarf.Reader, address uint64, deadline time.Time) (scopes []*dwarf.Entry) {
	for {
		entry, err := entries.Next()
		if err != nil || entry == nil || entry.Tag == dwarf.TagCompileUnit || time.Now().After(deadline) {
			return scopes
		}
		if entry.Tag == dwarf.TagSubprogram || entry.Tag == dwarf.TagInlinedSubroutine {
			ranges, _ := d.dwarf.Ranges(entry)
			if slices.ContainsFunc(ranges, func(r [2]uint64) bool { return r[0] <= address && address < r[1] }) {
				scopes = append(scopes, entry)
			}
		}
	}
}

// name follows an inlined copy to its definition, and that to its declaration. It drops generic arguments.
func (d *debugInfo) name(entry *dwarf.Entry) string {
	for _, link := range []dwarf.Attr{dwarf.AttrAbstractOrigin, dwarf.AttrSpecification} {
		if offset, ok := entry.Val(link).(dwarf.Offset); ok {
			entries := d.dwarf.Reader()
			entries.Seek(offset)
			if linked, _ := entries.Next(); linked != nil {
				entry = linked
			}
		}
	}
	name, _ := entry.Val(dwarf.AttrName).(string)
	name, _, _ = strings.Cut(name, "<")
	return name
}
