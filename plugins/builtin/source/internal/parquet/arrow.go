package parquet

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"iter"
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
	fieldChildren = 5
	fieldMetadata = 6
	pairKey       = 0
	pairValue     = 1
)

var errArrowSchema = errors.New("its Arrow schema is damaged")

// arrowExtensions reads the Arrow schema in a footer. Its leaves are those of the file, in order.
func arrowExtensions(encoded string, leaves int) (found []extension, err error) {
	defer func() { // An offset may lie outside the buffer.
		if recover() != nil {
			found, err = nil, errArrowSchema
		}
	}()
	message, err := base64.StdEncoding.DecodeString(encoded)
	// Only tensors matter, so no other file can be refused for its Arrow schema.
	if err != nil || !bytes.Contains(message, []byte("_tensor")) {
		return nil, nil //nolint:nilerr // It shows no sign of a tensor.
	}
	const lengthSize = 4
	message = bytes.TrimPrefix(message, []byte("\xff\xff\xff\xff"))[lengthSize:]
	w := arrowWalk{leaves: leaves}
	for field := range (flat{message, 0}).follow().slot(messageHeader).slot(schemaFields).tables() {
		if !w.visit(field, 0) {
			return nil, errArrowSchema
		}
	}
	if w.next != leaves {
		return nil, nil // A tool has rewritten the table, and kept the schema of the old one.
	}
	return w.found, nil
}

type arrowWalk struct {
	found        []extension
	next, leaves int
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

// slot follows a table's reference to a table, a vector or a string.
func (f flat) slot(n int) flat {
	offsets, entry := f.buf[f.at-f.word():], 4+2*n
	if entry >= int(binary.LittleEndian.Uint16(offsets)) {
		return flat{}
	}
	if offset := int(binary.LittleEndian.Uint16(offsets[entry:])); offset != 0 {
		return flat{f.buf, f.at + offset}.follow()
	}
	return flat{}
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
