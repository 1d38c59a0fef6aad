package meter

import (
	"sort"

	wf "github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmfile"
)

// Offsets lists where each instruction starts in the code sections of the metered and the original module.
type Offsets []offset

type offset struct{ metered, original int }

// Original returns the offset of the instruction that the metered code at an offset stands for.
func (o Offsets) Original(metered int) int {
	if i := sort.Search(len(o), func(i int) bool { return o[i].metered > metered }); i > 0 {
		return o[i-1].original
	}
	return 0
}

// RewriteWithOffsets is Rewrite for a module whose stack traces are to have offsets, as in "0x1f: -".
func RewriteWithOffsets(m *wf.Module, limits Limits) ([]byte, Offsets, error) {
	var offsets Offsets
	metered, err := rewrite(m, limits, &offsets)
	return metered, offsets, err
}

// oneLine is DWARF that puts all code in one line of one file. wazero prints a frame's offset only if it finds its line.
var oneLine = []wf.Custom{
	// A unit has a low and a high address, and a line table.
	{Name: ".debug_abbrev", Data: []byte{1, 0x11, 0, 0x11, 0x01, 0x12, 0x01, 0x10, 0x17, 0, 0, 0}},
	{Name: ".debug_info", Data: []byte{
		20, 0, 0, 0, 4, 0, 0, 0, 0, 0, 4, // length, version, abbreviations, address size
		1, 1, 0, 0, 0, 0xff, 0xff, 0xff, 0x7f, 0, 0, 0, 0,
	}},
	{Name: ".debug_line", Data: []byte{
		30, 0, 0, 0, 2, 0, 13, 0, 0, 0, // length, version, header length
		1, 1, 0, 1, 2, 0, // one standard opcode
		0, '-', 0, 0, 0, 0, 0, // no folders, one file
		1, 0, 5, 2, 0xff, 0xff, 0xff, 0x7f, 0, 1, 1, // a row at 0, and the end at the high address
	}},
}
