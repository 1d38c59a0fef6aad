package toolchain

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
)

// What rustc.sh appends to a module, and the table in the SDK's seeds.rs.
const (
	seedsHeader = "\x00\x80\x20\x0bcedar.seeds"
	tableText   = "\x00\x00\x00\x00\x00\x00\x00\x00cedar: the table of seeds"
	tableSize   = 128
)

// fillSeeds tells the SDK which statics to reset before each sample.
func (b *builder) fillSeeds(linked []byte) ([]byte, error) {
	module, listing, _ := bytes.CutLast(linked, []byte(seedsHeader))
	var table []byte
	for line := range strings.Lines(string(listing)) {
		var address, size uint32
		if _, err := fmt.Sscanf(line, "%x %x", &address, &size); err == nil && size > 0 {
			table = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(table, address), size)
		}
	}
	if len(table) > tableSize {
		return nil, errors.New("the plugin links too many versions of rand and fastrand")
	}
	if at := bytes.Index(module, []byte(tableText)); at >= 0 && at+tableSize <= len(module) {
		clear(module[at:][:tableSize])
		copy(module[at:], table)
	} else if table != nil {
		b.Log.Warn("with this copy of the SDK, the seeds of HashMap and rand can pass between samples; run `cedar-engine plugin upgrade`")
	}
	return module, nil
}
