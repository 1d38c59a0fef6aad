package ipc

import (
	"context"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
)

// inMemory is a file that must not be read outside its bounds.
type inMemory struct {
	t    *testing.T
	data []byte
}

func (f inMemory) Info() storage.Info { return storage.Info{Size: int64(len(f.data))} }
func (f inMemory) Close() error       { return nil }

func (f inMemory) ReadAt(_ context.Context, p []byte, offset int64) error {
	if offset < 0 || offset+int64(len(p)) > int64(len(f.data)) {
		f.t.Fatalf("%d bytes are read at %d, of %d", len(p), offset, len(f.data))
	}
	copy(p, f.data[offset:])
	return nil
}

func seeds(t testing.TB) (all [][]byte) {
	names, _ := filepath.Glob("testdata/*.arrow*")
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, data)
	}
	if len(all) == 0 {
		t.Fatal("there are no seeds")
	}
	return all
}

func leafPaths(fields []*Field, above []int) (paths [][]int) {
	for i, f := range fields {
		switch path := append(slices.Clone(above), i); {
		case f.Plain().Type == Union || f.Plain().Type == Interval:
		case len(f.Plain().Children) == 0:
			paths = append(paths, path)
		default:
			paths = append(paths, leafPaths(f.Plain().Children, path)...)
		}
	}
	return paths
}

// readAll returns the first error, and checks each column that comes without one.
func readAll(t *testing.T, data []byte) error {
	file := inMemory{t, data}
	s, err := Scan(t.Context(), file, false)
	for err == nil {
		var block Block
		block, err = s.Next()
		rows, _ := block.Measure()
		if block == nil || rows > 1<<16 {
			break
		}
		var r *BlockReader
		if r, err = (File{Data: file, Schema: s.Schema, Dictionaries: s.Dictionaries}).Open(t.Context(), block, nil); err != nil {
			break
		}
		for _, path := range leafPaths(s.Schema.Fields, nil) {
			if c, failed := r.Read(path, false); failed != nil {
				err = failed
			} else {
				checkColumn(t, c, int(rows))
			}
		}
		r.Close()
	}
	if op.IsTransient(err) {
		t.Fatalf("damage would be retried: %v", err)
	}
	return err
}

func checkColumn(t *testing.T, c Column, count int) {
	for _, l := range c.Levels {
		if l.Count != count || l.Nulls != nil && len(l.Nulls) != count {
			t.Fatalf("%q has %d values and %d nulls, not %d", l.Name, l.Count, len(l.Nulls), count)
		}
		if l.Type.IsList() {
			if len(l.Offsets) != count+1 || l.Offsets[0] != 0 || !slices.IsSorted(l.Offsets) {
				t.Fatalf("%d lists have the offsets %v", count, l.Offsets)
			}
			count = int(l.Offsets[count])
		}
	}
	leaf := c.Levels[len(c.Levels)-1]
	width := max(leaf.Width, 1)
	if leaf.Type.IsText() || leaf.Type.IsBytes() {
		width = 8
		for span := range slices.Chunk(c.Fixed, width) {
			if int(binary.LittleEndian.Uint32(span))+int(binary.LittleEndian.Uint32(span[4:])) > len(c.Content) {
				t.Fatalf("a span %x leads out of %d bytes", span, len(c.Content))
			}
		}
	}
	if len(c.Fixed) != count*width {
		t.Fatalf("%d values of %d bytes take %d", count, width, len(c.Fixed))
	}
}

func TestAFileThatIsCutAnywhereIsRefused(t *testing.T) {
	for _, data := range seeds(t) {
		if err := readAll(t, data); err != nil {
			t.Fatal(err)
		}
		for size := range data {
			if readAll(t, data[:size]) == nil {
				t.Fatalf("%d of %d bytes were read as a whole file", size, len(data))
			}
		}
	}
}

func TestAnyDamagedByteGivesAnErrorOrSoundColumns(t *testing.T) {
	for _, data := range seeds(t) {
		for at := range data {
			data[at] ^= 0xa1
			_ = readAll(t, data)
			data[at] ^= 0xa1
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, data := range seeds(f) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) { _ = readAll(t, data) })
}
