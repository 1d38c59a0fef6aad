//go:build cgo

// Package jpegtest makes JPEGs of every form, and damages them, for tests. Go's own encoder writes
// only one form.
package jpegtest

/*
#cgo LDFLAGS: -ljpeg
#include <stdio.h>
#include <stdlib.h>
#include <jpeglib.h>

static unsigned char *encode(unsigned char *pixels, int width, int height, int channels, int quality, int h, int v,
                             int restart, int progressive, int optimize, unsigned long *size) {
  struct jpeg_compress_struct info;
  struct jpeg_error_mgr errors;
  unsigned char *out = NULL;
  info.err = jpeg_std_error(&errors);
  jpeg_create_compress(&info);
  jpeg_mem_dest(&info, &out, size);
  info.image_width = width, info.image_height = height, info.input_components = channels;
  info.in_color_space = channels == 1 ? JCS_GRAYSCALE : channels == 3 ? JCS_RGB : JCS_CMYK;
  jpeg_set_defaults(&info);
  jpeg_set_quality(&info, quality, TRUE);
  info.comp_info[0].h_samp_factor = h, info.comp_info[0].v_samp_factor = v;
  info.restart_interval = restart, info.optimize_coding = optimize;
  if (progressive) jpeg_simple_progression(&info);
  jpeg_start_compress(&info, TRUE);
  for (; height > 0; height--, pixels += width * channels) jpeg_write_scanlines(&info, &pixels, 1);
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  return out;
}
*/
import "C"

import (
	"bytes"
	"slices"
	"unsafe"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// Form says what file to write.
type Form struct {
	Width, Height, Channels int
	Quality                 int
	Noise                   int    // levels of it, over a gradient
	Sampling                [2]int // of the first component, across and down
	Restart                 int    // MCUs between restart markers
	Progressive, Optimize   bool
}

// AnyForm draws a form of at most the given size.
func AnyForm(rng *op.Rand, width, height int) Form {
	samplings := [][2]int{{1, 1}, {2, 1}, {2, 2}, {2, 2}, {1, 2}, {4, 1}, {1, 4}, {3, 1}, {3, 2}, {4, 2}, {2, 4}}
	f := Form{
		Width: 1 + rng.Below(width), Height: 1 + rng.Below(height), Channels: []int{1, 3, 3, 3, 3, 4}[rng.Below(6)],
		Quality: min(20+rng.Below(100), 100), Noise: 1 << rng.Below(9), Sampling: samplings[rng.Below(len(samplings))],
		Restart: max(rng.Below(24)-16, 0), Progressive: rng.Chance(0.4), Optimize: rng.Chance(0.5),
	}
	if f.Sampling[0]*f.Sampling[1] == 8 {
		f.Channels = min(f.Channels, 3) // An MCU has at most ten blocks.
	}
	return f
}

// Encode writes a noisy gradient.
func Encode(rng *op.Rand, f Form) []byte {
	pixels := make([]byte, f.Width*f.Height*f.Channels)
	for i := range pixels {
		c, x, y := i%f.Channels, i/f.Channels%f.Width, i/f.Channels/f.Width
		pixels[i] = byte(x*(c+1) + y*(3-c) + rng.Below(f.Noise))
	}
	flag := map[bool]C.int{true: 1}
	var size C.ulong
	out := C.encode((*C.uchar)(&pixels[0]), C.int(f.Width), C.int(f.Height), C.int(f.Channels), C.int(f.Quality),
		C.int(f.Sampling[0]), C.int(f.Sampling[1]), C.int(f.Restart), flag[f.Progressive], flag[f.Optimize], &size) //nolint:gocritic // It flags cgo's own code.
	defer C.free(unsafe.Pointer(out))
	return C.GoBytes(unsafe.Pointer(out), C.int(size))
}

// Damage returns a copy of file with one fault, of a kind that files meet on disks and networks.
func Damage(rng *op.Rand, file []byte) []byte {
	file = bytes.Clone(file)
	at := 3 + rng.Below(len(file)-3)
	switch rng.Below(7) {
	case 0:
		return file[:at]
	case 1:
		return append(file[:at], 0xff, 0xd9)
	case 2:
		return slices.Delete(file, at, min(at+1+rng.Below(40), len(file)))
	case 3:
		return slices.Insert(file, at, 0xff, []byte{0xff, 0xd0, 0xd3, 0xd9, 0xc4, 0x01}[rng.Below(6)])
	case 4:
		clear(file[at:min(at+60, len(file))])
	default:
		file[at] ^= byte(1 + rng.Below(255))
	}
	return file
}
