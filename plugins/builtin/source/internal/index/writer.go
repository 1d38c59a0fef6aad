package index

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"io"

	"github.com/cespare/xxhash/v2"
)

// Writer builds an index. A failed write shows only at the end, so its methods return no errors.
type Writer struct {
	// Index takes the Layout, the Points and the Meta. The methods fill in the rest.
	Index
	out     *bufio.Writer
	offset  int64
	page    []byte
	sums    []byte
	content *xxhash.Digest
}

func newWriter(out io.Writer, origin Origin) *Writer {
	w := &Writer{Index: Index{Origin: origin, Layout: Direct}, out: bufio.NewWriterSize(out, 128<<10), content: xxhash.New()}
	w.Put([]byte(header))
	return w
}

// Discard returns a Writer that keeps nothing but its Index.
func Discard() *Writer { return newWriter(io.Discard, Origin{}) }

// Reset starts the index again. What is written already stays in the file, where nothing points to it.
func (w *Writer) Reset() {
	w.Index, w.page, w.sums = Index{Origin: w.Origin, Layout: Direct}, w.page[:0], w.sums[:0]
	w.content.Reset()
}

// ContentOf returns the Content of the index that build would make.
func ContentOf(build func(*Writer) error) (uint64, error) {
	x, err := Request{Build: build}.write(io.Discard)
	if err != nil {
		return 0, err
	}
	return x.Content, nil
}

// Put stores a blob.
func (w *Writer) Put(data []byte) Blob {
	_, _ = w.out.Write(data) // bufio keeps the error for Flush.
	w.offset += int64(len(data))
	return Blob{w.offset - int64(len(data)), int64(len(data))}
}

// Hash makes data part of the file's identity.
func (w *Writer) Hash(data []byte) { _, _ = w.content.Write(data) }

// Add appends a record, which starts after the one before it. Either all have a Sum, or none.
func (w *Writer) Add(e Entry) {
	var ahead int64
	if e.Line > 0 {
		ahead = e.Line - w.Count - 1
	}
	w.page = binary.LittleEndian.AppendUint64(w.page, uint64(e.Start))
	w.page = binary.LittleEndian.AppendUint32(w.page, uint32(e.Length))
	w.page = binary.LittleEndian.AppendUint32(w.page, uint32(ahead))
	if e.Sum != 0 {
		w.Summed, w.sums = true, binary.LittleEndian.AppendUint32(w.sums, e.Sum)
	}
	if len(w.page) == pageEntries*entrySize {
		w.flushPage()
	}
	if last := len(w.Blocks) - 1; last >= 0 && e.Start/BlockSize == w.Blocks[last].Start/BlockSize {
		w.Blocks[last].End = e.End()
	} else {
		w.Blocks = append(w.Blocks, Block{w.Count, e.Start, e.End()})
	}
	w.Count++
}

// AddStride stands for count calls of Add, and stores nothing for each record.
func (w *Writer) AddStride(s Stride, count int64) {
	w.Stride, w.Count = &s, count
	perBlock := max(1, BlockSize/s.Step)
	for first := int64(0); first < count; first += perBlock {
		last := min(first+perBlock, count) - 1
		w.Blocks = append(w.Blocks, Block{first, s.Start + first*s.Step, s.Start + last*s.Step + s.Length})
	}
}

func (w *Writer) flushPage() {
	if len(w.page) > 0 {
		w.Hash(w.page)
		w.Pages, w.page = append(w.Pages, w.Put(w.page).Offset), w.page[:0]
		w.Put(w.sums)
		w.sums = w.sums[:0]
	}
}

func (w *Writer) finish() error {
	w.flushPage()
	w.Content = w.content.Sum64()
	text, err := json.Marshal(w.Index)
	if err != nil {
		return err
	}
	for _, n := range []uint64{uint64(len(text)), xxhash.Sum64(text), w.Content} {
		text = binary.LittleEndian.AppendUint64(text, n)
	}
	w.Put(text)
	return w.out.Flush()
}
