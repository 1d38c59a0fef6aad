package parquet

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"iter"
	"time"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// extension is an Arrow extension type: a meaning that a writer gave to plain columns.
type extension struct {
	name     string
	metadata []byte
	// The leaves from first up to end are its columns.
	first, end int
}

// The slots of the flatbuffer tables in Arrow's Message.fbs and Schema.fbs.
const (
	messageHeader = 2
	schemaFields  = 1
	fieldTypeTag  = 2
	fieldType     = 3
	fieldChildren = 5
	fieldMetadata = 6
	pairKey       = 0
	pairValue     = 1
	durationUnit  = 0
)

// durationTag is the place of Duration in the union Type.
const durationTag = 18

var errArrowSchema = errors.New("its Arrow schema is damaged")

// markArrowTypes adds what only the Arrow schema in a footer says: tensors, and the units of durations.
func markArrowTypes(leaves []leaf, encoded string) error {
	message, _ := base64.StdEncoding.DecodeString(encoded) // What is damaged fails the walk.
	w := arrowWalk{leaves: len(leaves), durations: map[int]time.Duration{}}
	if !w.visitAll(message) {
		// Only tensors would be misread without it, so no other file is refused for its Arrow schema.
		if bytes.Contains(message, []byte("_tensor")) {
			return errArrowSchema
		}
		return nil
	}
	if w.next != len(leaves) {
		return nil // A tool has rewritten the table, and kept the schema of the old one.
	}
	for i, unit := range w.durations {
		if l := &leaves[i]; l.DType == record.Int64 && l.Clock == (clock{}) {
			l.Clock = clock{elapsed, unit}
		}
	}
	markTensors(leaves, w.found)
	return nil
}

// arrowWalk goes through an Arrow schema. Its leaves are those of the file, in order.
type arrowWalk struct {
	found        []extension
	durations    map[int]time.Duration // the units, by leaf
	next, leaves int
}

func (w *arrowWalk) visitAll(message []byte) (ok bool) {
	defer func() { ok = recover() == nil && ok }() // An offset may lie outside the buffer.
	const lengthSize = 4
	message = bytes.TrimPrefix(message, []byte("\xff\xff\xff\xff"))
	if len(message) < lengthSize {
		return false
	}
	for field := range (flat{message[lengthSize:], 0}).follow().slot(messageHeader).slot(schemaFields).tables() {
		if w.next <= w.leaves && !w.visit(field, 0) {
			return false
		}
	}
	return true
}

func (w *arrowWalk) visit(field flat, depth int) bool {
	if depth > maxNesting {
		return false
	}
	e := extension{first: w.next}
	for child := range field.slot(fieldChildren).tables() {
		if w.next > w.leaves { // Shared children could make the walk endless.
			return true
		} else if !w.visit(child, depth+1) {
			return false
		}
	}
	if field.small(fieldTypeTag, 0) == durationTag {
		units := []time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond}
		w.durations[e.first] = units[field.slot(fieldType).small(durationUnit, 1)]
	}
	w.next = max(w.next, e.first+1)
	for pair := range field.slot(fieldMetadata).tables() {
		switch string(pair.slot(pairKey).text()) {
		case "ARROW:extension:name":
			e.name = string(pair.slot(pairValue).text())
		case "ARROW:extension:metadata":
			e.metadata = pair.slot(pairValue).text()
		}
	}
	if e.end = w.next; e.name != "" {
		w.found = append(w.found, e)
	}
	return true
}

// flat is a place in a flatbuffer. The zero value stands for what is absent.
type flat struct {
	buf []byte
	at  int
}

func (f flat) word() int { return int(int32(binary.LittleEndian.Uint32(f.buf[f.at:]))) }

func (f flat) follow() flat { return flat{f.buf, f.at + f.word()} }

// member is the place of a table's member.
func (f flat) member(n int) flat {
	offsets, entry := f.buf[f.at-f.word():], 4+2*n
	if entry >= int(binary.LittleEndian.Uint16(offsets)) {
		return flat{}
	}
	if offset := int(binary.LittleEndian.Uint16(offsets[entry:])); offset != 0 {
		return flat{f.buf, f.at + offset}
	}
	return flat{}
}

// slot follows a table's reference to a table, a vector or a string.
func (f flat) slot(n int) flat {
	if m := f.member(n); m.buf != nil {
		return m.follow()
	}
	return flat{}
}

// small reads a member that is an enumeration. A table leaves out one that has its default.
func (f flat) small(n int, standard byte) byte {
	if m := f.member(n); m.buf != nil {
		return m.buf[m.at]
	}
	return standard
}

func (f flat) text() []byte {
	if f.buf == nil {
		return nil
	}
	return f.buf[f.at+4:][:f.word()]
}

func (f flat) tables() iter.Seq[flat] {
	return func(yield func(flat) bool) {
		for i := 0; f.buf != nil && i < f.word(); i++ {
			if !yield(flat{f.buf, f.at + 4 + 4*i}.follow()) {
				return
			}
		}
	}
}
