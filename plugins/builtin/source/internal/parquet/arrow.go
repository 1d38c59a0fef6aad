package parquet

import (
	"bytes"
	"encoding/base64"
	"errors"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/ipc"
)

// extension is an Arrow extension type: a meaning that a writer gave to plain columns.
type extension struct {
	name     string
	metadata []byte
	// The leaves from first up to end are its columns.
	first, end int
}

var errArrowSchema = errors.New("its Arrow schema is damaged")

// markArrowTypes adds what only the Arrow schema in a footer says: tensors, and the units of durations.
func markArrowTypes(leaves []leaf, encoded string) error {
	message, _ := base64.StdEncoding.DecodeString(encoded) // What is damaged fails to parse.
	schema, err := ipc.ParseSchema(message)
	if err != nil {
		// Only tensors would be misread without it, so no other file is refused for its Arrow schema.
		if bytes.Contains(message, []byte("_tensor")) {
			return errArrowSchema
		}
		return nil
	}
	// Otherwise a tool has rewritten the table, and kept the schema of the old one.
	if w := walkArrow(schema); len(w.leaves) == len(leaves) {
		w.mark(leaves)
	}
	return nil
}

// arrowWalk is what lies in an Arrow schema. Its leaves are those of the table, in order.
type arrowWalk struct {
	leaves     []arrowLeaf
	extensions []extension
}

type arrowLeaf struct {
	*ipc.Field
	// path is as ipc.BlockReader takes it, and fields has all that it passes.
	path   []int
	fields []*ipc.Field
}

func walkArrow(schema *ipc.Schema) *arrowWalk {
	w := &arrowWalk{}
	w.visit(schema.Fields, arrowLeaf{})
	return w
}

func isArrowLeaf(f *ipc.Field) bool { return len(f.Children) == 0 || f.Type == ipc.Union }

func (w *arrowWalk) visit(fields []*ipc.Field, above arrowLeaf) {
	for i, f := range fields {
		n, first := len(above.path), len(w.leaves)
		here := arrowLeaf{f.Plain(), append(above.path[:n:n], i), append(above.fields[:n:n], f.Plain())}
		if isArrowLeaf(here.Field) {
			w.leaves = append(w.leaves, here)
		} else {
			w.visit(here.Children, here)
		}
		if f.Extension != "" {
			w.extensions = append(w.extensions, extension{f.Extension, []byte(f.ExtensionMetadata), first, len(w.leaves)})
		}
	}
}

func (w *arrowWalk) mark(leaves []leaf) {
	for i, stored := range w.leaves {
		if l := &leaves[i]; stored.Type == ipc.Duration && l.DType == record.Int64 && l.Clock == (clock{}) {
			l.Clock = clock{elapsed, stored.Unit}
		}
	}
	markTensors(leaves, w.extensions)
}
