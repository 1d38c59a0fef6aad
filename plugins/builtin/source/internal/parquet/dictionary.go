package parquet

import (
	"runtime"
	"slices"
	"unsafe"

	"github.com/parquet-go/parquet-go/format"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/buffers"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/snappy"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// dictionary is the values that a column chunk's pages refer to. Readers may share one that has no prefix.
type dictionary struct {
	count int
	// large, if set, is where the entries stay. Otherwise they are in the vector.
	large *largePage
	// prefix, if set, fills the vector as its entries are needed.
	prefix *snappy.Prefix
	vector
}

func (d *dictionary) Size() int64 { return d.size() }
func (d *dictionary) Release()    { d.release() }

// findDictionary reads the page at the start of the chunk.
func (r *chunkReader) findDictionary() (_ *dictionary, err error) {
	defer guard(&err)
	in := r.file.open(r.chunk)
	if !r.lazy && r.chunk.End <= r.pages.Start {
		var stored []byte
		if in, stored, err = r.file.readSpan(r.chunk); err != nil {
			return nil, err
		}
		defer buffers.Put(stored)
	}
	h, err := readHeader(in, r.chunk.End)
	if err != nil {
		return nil, err
	}
	return r.readDictionary(in, h)
}

func (r *chunkReader) readDictionary(in *stream.Reader, h *header) (d *dictionary, err error) {
	if h.Type != format.DictionaryPage {
		return nil, errDamaged
	}
	d = &dictionary{count: h.count()}
	if d.large, err = r.largePage(h); d.large != nil || err != nil {
		return d, err
	}
	_, content, err := r.readWhole(in, h)
	if err == nil && r.Physical == format.Boolean {
		content, err = r.toPlain(format.Plain, content, d.count)
	}
	if err != nil {
		return nil, err
	}
	asStored := r.isAsStored() && len(content) == d.count*r.width()
	if asStored && unsafe.SliceData(content) == unsafe.SliceData(r.decompressed) { // This saves a copy.
		d.fixed, r.decompressed = content, nil
		return d, nil
	}
	entries := plainValues{leaf: r.leaf, in: stream.FromBytes(content), end: int64(len(content))}
	return d, entries.read(&d.vector, d.count)
}

func (r *chunkReader) dropDictionary() {
	if r.dictionary != nil && !r.borrowed {
		r.dictionary.release()
	}
	r.dictionary, r.borrowed, r.placedIn = nil, false, nil
}

// lookUp adds the dictionary's entries to v. It may change the indexes.
func (r *chunkReader) lookUp(v *vector, indexes []int32) (err error) {
	if r.dictionary == nil {
		if r.dictionary, err = r.findDictionary(); err != nil {
			return err
		}
	}
	switch {
	case r.dictionary.large != nil:
		return r.lookUpLarge(v, indexes)
	case r.Kind != record.Tensor:
		return r.copyStrings(v, indexes)
	case r.dictionary.prefix != nil:
		if err := r.growDictionary(indexes); err != nil {
			return err
		}
	case r.borrowed && !r.warm && len(r.dictionary.fixed) <= len(indexes)*cacheLine/2:
		r.warm = true
		touch(r.dictionary.fixed)
	}
	return r.gather(v, &r.dictionary.vector, indexes)
}

const cacheLine = 64

// touch reads data into the processor's cache in order, which is faster than missing each line at random.
func touch(data []byte) {
	var sum byte
	for i := 0; i < len(data); i += cacheLine {
		sum += data[i]
	}
	runtime.KeepAlive(sum)
}

// lookUpLarge reads just the entries that are needed, in their order.
func (r *chunkReader) lookUpLarge(v *vector, indexes []int32) error {
	needed := slices.Compact(slices.Sorted(slices.Values(indexes)))
	if needed[0] < 0 || int(needed[len(needed)-1]) >= r.dictionary.count {
		return errDamaged
	}
	x := r.dictionary.large
	entries := plainValues{leaf: r.leaf, in: r.file.openLarge(x), end: x.Size, marks: x.Marks}
	some := vector{content: v.content}
	var err error
	for i := 0; i < len(needed) && err == nil; i++ {
		if err = entries.skip(int(needed[i]) - entries.next); err == nil {
			err = entries.read(&some, 1)
		}
	}
	v.content, some.content = some.content, nil
	defer some.release()
	if err != nil {
		return err
	}
	for i, index := range indexes {
		at, _ := slices.BinarySearch(needed, index)
		indexes[i] = int32(at)
	}
	return r.gather(v, &some, indexes)
}

// copyStrings copies each entry to v once, however often it is used.
func (r *chunkReader) copyStrings(v *vector, indexes []int32) (err error) {
	d := r.dictionary
	entries := view[record.Span](d.fixed)
	if r.placedIn != v {
		r.placedIn, r.placed = v, append(r.placed[:0], make([]record.Span, len(entries))...)
	}
	start := len(v.fixed)
	v.fixed = buffers.Extend(v.fixed, 8*len(indexes))
	out := view[record.Span](v.fixed[start:])
	for i, index := range indexes {
		if uint(index) >= uint(len(entries)) {
			return errDamaged
		}
		if r.placed[index].Size == 0 {
			entry := entries[index]
			if r.placed[index], err = v.addContent(int(entry.Size)); err != nil {
				return err
			}
			copy(v.content[r.placed[index].Start:], d.content[entry.Start:])
		}
		out[i] = r.placed[index]
	}
	return nil
}

func (l *leaf) gather(to, from *vector, indexes []int32) error {
	start := len(to.fixed)
	to.fixed = buffers.Extend(to.fixed, len(indexes)*l.width())
	var ok bool
	switch out := to.fixed[start:]; l.width() {
	case 1:
		ok = gather(out, from.fixed, indexes)
	case 2:
		ok = gather(view[uint16](out), view[uint16](from.fixed), indexes)
	case 4:
		ok = gather(view[uint32](out), view[uint32](from.fixed), indexes)
	default:
		ok = gather(view[uint64](out), view[uint64](from.fixed), indexes)
	}
	if !ok {
		return errDamaged
	}
	if l.mayNotFit() {
		to.unfit = buffers.Extend(to.unfit, len(indexes))
		gather(to.unfit[len(to.unfit)-len(indexes):], from.unfit, indexes)
	}
	return nil
}

func gather[T word](out, entries []T, indexes []int32) bool {
	out = out[:len(indexes)]
	for i, index := range indexes {
		if uint(index) >= uint(len(entries)) {
			return false
		}
		out[i] = entries[index]
	}
	return true
}
