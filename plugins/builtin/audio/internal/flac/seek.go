package flac

import (
	"bytes"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/bitstream"
)

// probeSize holds two frames of most files.
const probeSize = 32 << 10

// place is the start of a frame.
type place struct {
	offset int64
	sample int
	// origin is the number in the header of the file's first frame, which is not 0 if that was cut from another.
	origin int
}

// bytesFor guesses how much of the file so many samples take, and errs upward.
func (d *decoder) bytesFor(samples int) int64 {
	const longestRead = 64 << 20
	if d.length == 0 {
		return 8 * probeSize
	}
	return int64(min(1.2*float64(d.file.Size())*float64(samples)/float64(d.length), longestRead)) + probeSize
}

// seek finds a frame that starts at or shortly before a sample, by the numbers in the frames' headers. It takes turns
// to interpolate, which mostly hits at once, and to bisect, which bounds the worst case.
func (d *decoder) seek(first int64, sample int) (place, error) {
	low, high := place{offset: first}, place{offset: d.file.Size(), sample: d.length}
	near := 4 * max(d.largestBlock, 1024)
	if sample <= near {
		return low, nil
	}
	d.moveTo(first, probeSize)
	d.dropSamples()
	size, err := d.nextFrame()
	// In some old files the sizes vary though no header says so, and then the numbers mean nothing sure.
	if err != nil || !d.variable && (size != d.largestBlock || size != d.smallestBlock) {
		return low, err
	}
	low.origin = d.number
	for turn := 1; sample-low.sample > near && high.offset-low.offset > probeSize/4; turn++ {
		share := 0.5
		if turn%4 != 0 && high.sample > sample {
			share = float64(sample-near/2-low.sample) / float64(high.sample-low.sample)
		}
		guess := low.offset + max(int64(share*float64(high.offset-low.offset)), 1)
		offset, err := d.frameAfter(guess, high.offset)
		if err != nil {
			return low, err
		}
		switch found := d.number - low.origin; {
		case offset >= high.offset:
			high.offset = guess
		case found <= low.sample:
			return low, errDamaged
		case found <= sample:
			low.offset, low.sample = offset, found
		default:
			high.offset, high.sample = guess, found
		}
	}
	return low, nil
}

// frameAfter decodes the first sound frame that starts from offset on, and returns its start, or end if there is none before that.
func (d *decoder) frameAfter(offset, end int64) (int64, error) {
	sync := []byte{0xff, 0xf8}
	if d.variable {
		sync[1] = 0xf9
	}
	for ; offset < end; offset += probeSize - 1 {
		data, err := d.file.Read(offset, probeSize)
		if err != nil {
			return 0, err
		}
		for at := 0; ; at++ {
			skipped := bytes.Index(data[at:], sync)
			if at += skipped; skipped < 0 || offset+int64(at) >= end {
				break
			}
			d.moveTo(offset+int64(at), probeSize)
			d.r = bitstream.Reader{Data: data[at:]}
			d.dropSamples()
			if _, err := d.nextFrame(); err == nil {
				return offset + int64(at), nil
			}
		}
	}
	return end, nil
}
