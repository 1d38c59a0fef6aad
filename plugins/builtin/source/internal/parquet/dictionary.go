package parquet

import (
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/buffers"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// dictionary is the values that a column chunk's pages refer to.
type dictionary struct {
	header *header
	// large, if set, is where the entries stay. Otherwise they are in the vector.
	large *largePage
	vector
	// placed has each string's span in the content of user, or else a size of 0, so that it is copied there once.
	placed []record.Span
	user   *vector
}

func (r *chunkReader) readDictionary(in *stream.Reader, h *header) error {
	if h.Type != format.DictionaryPage {
		return errDamaged
	}
	r.dropDictionary()
	d := &dictionary{header: h}
	r.dictionary = d
	var err error
	if d.large, err = r.largePage(h); d.large != nil || err != nil {
		return err
	}
	_, content, err := r.readWhole(in, h)
	if err != nil {
		return err
	}
	if r.Physical == format.Boolean {
		if content, err = r.toPlain(format.Plain, content, h.count()); err != nil {
			return err
		}
	}
	entries := plainValues{leaf: r.leaf, in: stream.FromBytes(content), end: int64(len(content))}
	return entries.read(&d.vector, h.count())
}

func (r *chunkReader) dropDictionary() {
	if r.dictionary != nil {
		r.dictionary.release()
		r.dictionary = nil
	}
}

// lookUp adds the dictionary's entries to v. It may change the indexes.
func (r *chunkReader) lookUp(v *vector, indexes []int32) error {
	if r.dictionary == nil {
		in := r.file.open(r.chunk)
		h, err := readHeader(in, r.chunk.End)
		if err == nil {
			err = r.readDictionary(in, h)
		}
		if err != nil {
			return err
		}
	}
	d := r.dictionary
	switch {
	case d.large != nil:
		return r.lookUpLarge(v, indexes)
	case r.Kind != record.Tensor:
		return d.copyStrings(v, indexes)
	}
	return r.gather(v, &d.vector, indexes)
}

// lookUpLarge reads just the entries that are needed, in their order.
func (r *chunkReader) lookUpLarge(v *vector, indexes []int32) error {
	needed := slices.Compact(slices.Sorted(slices.Values(indexes)))
	if needed[0] < 0 || int(needed[len(needed)-1]) >= r.dictionary.header.count() {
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

func (d *dictionary) copyStrings(v *vector, indexes []int32) (err error) {
	entries := view[record.Span](d.fixed)
	if d.user != v {
		d.user, d.placed = v, append(d.placed[:0], make([]record.Span, len(entries))...)
	}
	start := len(v.fixed)
	v.fixed = buffers.Extend(v.fixed, 8*len(indexes))
	out := view[record.Span](v.fixed[start:])
	for i, index := range indexes {
		if uint(index) >= uint(len(entries)) {
			return errDamaged
		}
		if d.placed[index].Size == 0 {
			entry := entries[index]
			if d.placed[index], err = v.addContent(int(entry.Size)); err != nil {
				return err
			}
			copy(v.content[d.placed[index].Start:], d.content[entry.Start:])
		}
		out[i] = d.placed[index]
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
