package tiff

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// readSamplesInto fills dst with the samples of each pixel side by side, little-endian and in whole bytes.
func (f *File) readSamplesInto(dst []byte, decodeJPEG JPEGDecoder) error {
	across, perPlane := f.across(), f.across()*f.down()
	if f.offsets.lost || f.sizes.lost {
		return io.ErrUnexpectedEOF
	}
	if n := perPlane * f.planes; f.offsets.count() < n || f.sizes.count() < n && f.compression != none {
		return errors.New("it lists too few strips or tiles")
	}
	d := newDecompressor(f, decodeJPEG)
	defer d.release()
	size, stride := f.sampleSize(), f.blockStride()
	pixelSize := size * f.samples
	var spare []byte
	for i := range perPlane * f.planes {
		plane, left, top := i/perPlane, i%across*f.blockWidth, i%perPlane/across*f.blockHeight
		width, height := min(f.blockWidth, f.Width-left), min(f.blockHeight, f.Height-top)
		block, err := d.block(i, height)
		if err != nil {
			return err
		}
		for y := range height {
			row := f.restore(block[y*stride:][:stride], &spare)
			out := dst[((top+y)*f.Width+left)*pixelSize:][:width*pixelSize]
			if f.planes == 1 {
				copy(out, row)
			} else {
				scatter(out[plane*size:], row[:width*size], size, pixelSize)
			}
		}
	}
	return nil
}

// scatter copies samples of the given size to places that are step bytes apart.
func scatter(dst, src []byte, size, step int) {
	for b := range size {
		for from, to := b, b; from < len(src); from, to = from+size, to+step {
			dst[to] = src[from]
		}
	}
}

// restore undoes a row's packing, byte order and prediction. It writes to row only if there is a predictor.
func (f *File) restore(row []byte, spare *[]byte) []byte {
	size, samples := f.sampleSize(), f.samples/f.planes
	count := f.blockWidth * samples
	swapped := size > 1 && f.directory.order == binary.BigEndian
	if f.depth%8 != 0 || swapped || f.predictor == floatPredictor {
		*spare = slices.Grow((*spare)[:0], count*size)[:count*size]
	}
	out := *spare
	switch {
	case f.depth%8 != 0:
		unpack(out, row, f.depth)
		return out
	case f.predictor == floatPredictor:
		// The differences are of bytes, and the row has the highest byte of every value first.
		accumulate(row, 1, samples)
		for b := range size {
			scatter(out[size-1-b:], row[b*count:][:count], 1, size)
		}
		return out
	case swapped:
		for b := range size {
			for at := 0; at < len(row); at += size {
				out[at+b] = row[at+size-1-b]
			}
		}
		row = out
	}
	if f.predictor == horizontalPredictor {
		accumulate(row, size, samples)
	}
	return row
}

// unpack widens samples of 1, 2, 4 or 12 bits.
func unpack(dst, src []byte, depth int) {
	if depth == 12 {
		for i := range len(dst) / 2 {
			binary.LittleEndian.PutUint16(dst[2*i:], binary.BigEndian.Uint16(src[i*3/2:])>>(4-i&1*4)&0xfff)
		}
		return
	}
	for i := range dst {
		bit := uint(i * depth)
		dst[i] = src[bit/8] << (bit % 8) >> (8 - uint(depth))
	}
}

// accumulate adds to each little-endian sample the one of the pixel before.
func accumulate(row []byte, size, samples int) {
	le, step := binary.LittleEndian, size*samples
	switch {
	case size == 1 && samples == 3: // Sums in registers do not wait for the store before them.
		var r, g, b byte
		for ; len(row) >= 3; row = row[3:] {
			r, g, b = r+row[0], g+row[1], b+row[2]
			row[0], row[1], row[2] = r, g, b
		}
	case size == 1:
		for first := range samples {
			var sum byte
			for i := first; i < len(row); i += step {
				sum += row[i]
				row[i] = sum
			}
		}
	case size == 2:
		for i := step; i < len(row); i += size {
			le.PutUint16(row[i:], le.Uint16(row[i:])+le.Uint16(row[i-step:]))
		}
	case size == 4:
		for i := step; i < len(row); i += size {
			le.PutUint32(row[i:], le.Uint32(row[i:])+le.Uint32(row[i-step:]))
		}
	default:
		for i := step; i < len(row); i += size {
			le.PutUint64(row[i:], le.Uint64(row[i:])+le.Uint64(row[i-step:]))
		}
	}
}
