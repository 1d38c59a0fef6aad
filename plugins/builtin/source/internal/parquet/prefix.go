package parquet

import (
	"fmt"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go/format"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/buffers"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/snappy"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// openPrefix gives r a dictionary of its own, which is read only up to the last entry that is used. Writers add
// entries as they meet them, so on average a segment needs little more than half. It reports false, and leaves any
// error to findDictionary, unless the dictionary is local and holds numbers in Snappy with no checksum.
func (r *chunkReader) openPrefix() bool {
	if r.file.remote || r.codec != format.Snappy || !r.isAsStored() || r.Physical == format.Boolean || r.file.large[r.chunk.Start] != nil {
		return false
	}
	const piece = 8 << 10 // Numbers that did not compress then go past the buffer.
	in := stream.FromRange(r.file.ctx, r.file.data, r.chunk.Start, r.chunk.End, piece)
	h, err := readGuardedHeader(in, r.chunk.End)
	if err != nil || h.Type != format.DictionaryPage || h.CRC != 0 || h.body.End != r.chunk.End || int(h.UncompressedPageSize) != h.count()*r.width() {
		return false
	}
	d := &dictionary{count: h.count()}
	d.fixed = buffers.Extend(nil, int(h.UncompressedPageSize))
	if d.prefix, err = snappy.NewPrefix(in, d.fixed); err != nil {
		d.release()
		return false
	}
	r.dictionary = d
	return true
}

func readGuardedHeader(in *stream.Reader, end int64) (_ *header, err error) {
	defer guard(&err)
	return readHeader(in, end)
}

// isAsStored reports whether a vector holds the leaf's plain values unchanged.
func (l *leaf) isAsStored() bool {
	return l.Kind == record.Tensor && !l.mayNotFit() && l.storedSize() == l.width()
}

// growDictionary decodes the entries that the indexes refer to.
func (r *chunkReader) growDictionary(indexes []int32) error {
	err := r.dictionary.prefix.Grow((int(largest(indexes)) + 1) * r.width())
	if err != nil && !stream.IsFault(err) {
		return fmt.Errorf("%w: %v", errDamaged, err)
	}
	return err
}

// largest keeps four maxima, so that no comparison waits for the one before.
func largest(indexes []int32) int32 {
	var a, b, c, d int32
	for ; len(indexes) >= 4; indexes = indexes[4:] {
		a, b, c, d = max(a, indexes[0]), max(b, indexes[1]), max(c, indexes[2]), max(d, indexes[3])
	}
	for _, index := range indexes {
		a = max(a, index)
	}
	return max(a, b, c, d)
}

// recentGroups remembers the row groups of the last few loads.
type recentGroups struct {
	mu     sync.Mutex
	groups [4]dictionaryKey
	loads  int
}

// add reports whether the group is among them already. Its first column stands for it.
func (g *recentGroups) add(group dictionaryKey) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	again := slices.Contains(g.groups[:], group)
	g.groups[g.loads%len(g.groups)] = group
	g.loads++
	return again
}
