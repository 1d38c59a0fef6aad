package tiff

import (
	"errors"
	"image/color"
)

// Options are what decoding needs from the caller.
type Options struct {
	JPEG JPEGDecoder
	// Range is the values of black and white in a file of floats, or of signed or 32-bit numbers. It may be empty.
	Range []float64
}

// holdsPixels reports whether the samples are already what Pixels gives.
func (f *File) holdsPixels(channels int) bool {
	return (f.photometric == rgb || f.jpegConverts()) && f.depth == 8 && f.format == unsigned && f.samples == channels &&
		(channels == 3 || f.alpha == straightAlpha)
}

// Pixels decodes the image to dst as RGB, or as RGBA if channels is 4.
func (f *File) Pixels(dst []byte, channels int, o Options) error {
	if f.holdsPixels(channels) {
		return f.readSamplesInto(dst, o.JPEG)
	}
	samples, err := f.allSamples(o)
	if err != nil {
		return err
	}
	if samples, err = f.narrow(samples, o.Range); err != nil {
		return err
	}
	table := f.palette()
	for i := range f.Width * f.Height {
		in := samples[i*f.samples:][:f.samples]
		var c [4]byte
		switch {
		case f.samples < 3:
			c = table[in[0]]
		case f.photometric == cmyk:
			c = [4]byte{withoutInk(in[0], in[3]), withoutInk(in[1], in[3]), withoutInk(in[2], in[3]), 255}
		case f.photometric == yCbCr && !f.jpegConverts():
			r, g, b := color.YCbCrToRGB(in[0], in[1], in[2])
			c = [4]byte{r, g, b, 255}
		default:
			c = [4]byte{in[0], in[1], in[2], 255}
		}
		if f.alpha != noAlpha {
			c[3] = in[min(f.samples-1, 3)]
		}
		if f.alpha == premultiplied {
			c = straighten(c)
		}
		if channels == 4 {
			*(*[4]byte)(dst[4*i:]) = c
		} else {
			out := dst[3*i:][:3]
			out[0], out[1], out[2] = c[0], c[1], c[2]
		}
	}
	return nil
}

func (f *File) allSamples(o Options) ([]byte, error) {
	samples := make([]byte, f.Width*f.Height*f.samples*f.sampleSize())
	return samples, f.readSamplesInto(samples, o.JPEG)
}

// palette gives the colours of an image that has one sample for them, by that sample's byte.
func (f *File) palette() (table [256][4]byte) {
	entries := f.directory.Find(paletteTag)
	count := entries.count() / 3
	for i := range table {
		table[i][3] = 255
		for channel := range 3 {
			switch {
			case f.photometric == whiteIsZero:
				table[i][channel] = ^byte(i)
			case f.photometric != paletted:
				table[i][channel] = byte(i)
			case i < count:
				table[i][channel] = byte(entries.at(channel*count+i) >> 8)
			}
		}
	}
	return table
}

// withoutInk rounds as Pillow does.
func withoutInk(ink, black byte) byte {
	covered := int(ink)*int(^black) + 128
	return ^black - byte((covered+covered>>8)>>8)
}

func straighten(c [4]byte) [4]byte {
	if c[3] == 0 {
		return [4]byte{}
	}
	for i := range 3 {
		c[i] = byte(min(int(c[i])*255/int(c[3]), 255))
	}
	return c
}

// HasIDs reports whether each pixel has one number: a palette index or a grey level.
func (f *File) HasIDs() bool { return f.samples < 3 }

// Wide reports whether the samples have more than 8 bits, or a sign.
func (f *File) Wide() bool { return f.photometric != paletted && (f.depth > 8 || f.format != unsigned) }

// IDs returns the numbers of a file that HasIDs: in wide if it is Wide, and otherwise in narrow.
func (f *File) IDs(o Options) (narrow []byte, wide []int32, err error) {
	samples, err := f.allSamples(o)
	if err != nil {
		return nil, nil, err
	}
	var invert int32
	if f.photometric == whiteIsZero && f.format == unsigned && f.depth <= 16 {
		invert = 1<<max(f.depth, 8) - 1
	}
	if !f.Wide() {
		samples, err = f.narrow(samples, nil)
		for i := range f.Width * f.Height {
			samples[i] = samples[i*f.samples] ^ byte(invert)
		}
		return samples[:f.Width*f.Height], nil, err
	}
	wide = make([]int32, f.Width*f.Height)
	for i := range wide {
		value := f.value(samples, i*f.samples)
		if wide[i] = int32(value); float64(wide[i]) != value {
			return nil, nil, errors.New("its values are not all whole numbers that fit int32, so they are no ids")
		}
		wide[i] ^= invert
	}
	return nil, wide, nil
}
