package vorbis

import "slices"

// residue codes what is left of spectra under their floors, as sums of vectors from codebooks.
type residue struct {
	kind, begin, end, partition int
	classBook                   *codebook
	books                       [][8]*codebook // by class and pass
}

// The kinds of residue.
const (
	strided     = 0 // a vector's values lie evenly spread over the partition
	interleaved = 2 // all channels are coded as one
)

func (res *residue) read(r *setupReader) {
	res.kind, res.begin, res.end, res.partition = r.index(16, 3), r.bits(24), r.bits(24), r.bits(24)+1
	res.books = make([][8]*codebook, r.bits(6)+1)
	res.classBook = r.book()
	r.require(res.classBook.dimensions <= 24) // An entry has 24 bits, so it cannot pick more classes.
	passes := make([]int, len(res.books))
	for class := range passes {
		if passes[class] = r.bits(3); r.flag() {
			passes[class] |= r.bits(5) << 3
		}
	}
	for class, used := range passes {
		for pass := range 8 {
			if used>>pass&1 == 1 {
				book := r.book()
				r.require(book.vectors != nil)
				res.books[class][pass] = book
			}
		}
	}
}

// readResidue adds to the spectra of a submap's channels. Only the coded ones have bits in the packet.
func (d *decoder) readResidue(res *residue, r *reader, all, coded [][]float32) {
	if len(coded) == 0 {
		return
	}
	if res.kind != interleaved || len(all) == 1 {
		d.readPartitions(res, r, coded)
		return
	}
	joint := d.joint[:len(all)*len(all[0])]
	clear(joint)
	d.readPartitions(res, r, [][]float32{joint})
	for c, spectrum := range all {
		for i := range spectrum {
			spectrum[i] = joint[i*len(all)+c]
		}
	}
}

// readPartitions stops at the packet's end, which is no fault: an encoder may leave out the last passes.
func (d *decoder) readPartitions(res *residue, r *reader, spectra [][]float32) {
	count, group := max(min(res.end, len(spectra[0]))-res.begin, 0)/res.partition, res.classBook.dimensions
	d.classes = slices.Grow(d.classes[:0], count*len(spectra))[:count*len(spectra)]
	for pass := range 8 {
		for p := range count {
			for c := 0; pass == 0 && p%group == 0 && c < len(spectra); c++ {
				digits := res.classBook.decode(r)
				if digits < 0 {
					return
				}
				for i := p + group - 1; i >= p; i, digits = i-1, digits/len(res.books) {
					if i < count {
						d.classes[c*count+i] = uint8(digits % len(res.books))
					}
				}
			}
			for c, spectrum := range spectra {
				book := res.books[d.classes[c*count+p]][pass]
				if book != nil && !book.add(r, spectrum[res.begin+p*res.partition:][:res.partition], res.kind == strided) {
					return
				}
			}
		}
	}
}

// add adds vectors to out until it is covered, and reports whether the packet had them all.
func (b *codebook) add(r *reader, out []float32, strided bool) bool {
	end, advance, step := len(out), b.dimensions, 1
	if strided {
		end, advance, step = len(out)/b.dimensions, 1, len(out)/b.dimensions
	}
	for i := 0; i < end; i += advance {
		entry := b.decode(r)
		if entry < 0 {
			return false
		}
		for j, v := range b.vectors[entry*b.dimensions:][:b.dimensions] {
			if at := i + j*step; at < len(out) {
				out[at] += v
			}
		}
	}
	return true
}
