//go:build cgo

package jpeg

/*
#cgo CFLAGS: -O2
#cgo LDFLAGS: -ljpeg
#cgo noescape cedar_jpeg_decode
#cgo nocallback cedar_jpeg_decode
#include "turbo.h"
*/
import "C"

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/codec"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

// Fast reports whether this build has libjpeg-turbo.
const Fast = true

// Library names the decoder and its version.
func Library() string { return "libjpeg-turbo " + C.GoString(C.cedar_jpeg_version()) }

// OwnHuffman reports whether our entropy decoders are in use, which they are only with versions of the library that were tested.
func OwnHuffman() bool { return tested }

var tested = C.cedar_jpeg_tested() != 0

// largestPooled is the largest file whose workspace is kept, since no budget counts it between images.
const largestPooled = 2 << 20

var errNoMemory = op.Transient(errors.New("there is too little memory to decode the JPEG"))

var (
	workspaces    = sync.Pool{New: func() any { return new([]byte) }}
	workspaceBase = int(C.cedar_jpeg_workspace(0))
)

// Overhead is about the memory that Decode takes beside the pixels.
func (f *File) Overhead() int {
	bytes := len(f.data)
	if f.Progressive() {
		bytes += f.Values() * 17 / 8 // A coefficient has 16 bits, and one more in a mask.
	}
	return bytes
}

// Decode returns the RGB pixels in r, in memory from one call of alloc. They are dense if r is the
// whole image. Whether it fails does not depend on r.
func (f *File) Decode(r pixel.Rect, alloc func(n int) []byte) (pixel.View, error) {
	if len(f.data) > largestPooled {
		workspace, err := unix.Mmap(-1, 0, workspaceBase+len(f.data), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err != nil {
			return pixel.View{}, errNoMemory
		}
		defer unix.Munmap(workspace) //nolint:errcheck // It fails only for what is not a mapping.
		return f.decodeByIndex(r, alloc, workspace, f.IndexSize())
	}
	workspace := workspaces.Get().(*[]byte)
	defer workspaces.Put(workspace)
	if n := workspaceBase + len(f.data); len(*workspace) < n {
		*workspace = record.NewAligned(n + n/2)
	}
	return f.decodeByIndex(r, alloc, *workspace, f.IndexSize())
}

func (f *File) bounds() pixel.Rect {
	return pixel.Rect{Width: (f.Width-1)>>f.halvings + 1, Height: (f.Height-1)>>f.halvings + 1}
}

// decode leaves the entropy decoding to libjpeg if workspace is nil.
func (f *File) decode(want pixel.Rect, alloc func(n int) []byte, workspace []byte, index *seekIndex) (pixel.View, error) {
	r, whole := want, f.bounds()
	if !bytes.HasSuffix(f.data, []byte{0xff, endOfImage}) {
		r = whole // Only its last row can show that such a file is cut short.
	}
	v := pixel.Dense(pixel.Format{DType: record.Uint8, Channels: cmp.Or(f.channels, 3)}, r.Width, r.Height, nil)
	if want == whole {
		v.Data = alloc(v.Stride * v.Height)
	} else {
		// libjpeg-turbo writes rows that are aligned past the cache, and these are about to be read.
		const misalign = 4
		v.Stride = (min(r.Width+C.CEDAR_JPEG_MARGIN, whole.Width)*v.Channels + 7) &^ 7
		v.Data = alloc(misalign + v.Stride*v.Height)[misalign:]
	}
	request := C.cedar_jpeg_request{
		image_width: C.int(f.Width), image_height: C.int(f.Height), stride: C.size_t(v.Stride),
		x: C.int(r.X), y: C.int(r.Y), width: C.int(r.Width), height: C.int(r.Height),
	}
	request.channels, request.reduction = C.int(f.channels), 1<<f.halvings
	if f.fromYCC {
		request.from_ycc = 1
	}
	if f.Huffman() && OwnHuffman() {
		request.huffman = 1
	}
	marks := index.marks
	if index.room != nil {
		marks = index.room
	}
	request.marks, request.room = C.size_t(len(index.marks)/markSize), C.size_t(len(index.room)/markSize)
	status := C.cedar_jpeg_decode((*C.uint8_t)(&f.data[0]), C.size_t(len(f.data)), &request, //nolint:gocritic // It flags cgo's own code.
		(*C.uint8_t)(unsafe.SliceData(marks)), (*C.uint8_t)(&v.Data[0]), unsafe.Pointer(unsafe.SliceData(workspace)))
	switch status {
	case C.CEDAR_JPEG_OK:
		index.marks = marks[:request.marks*markSize]
		want.X, want.Y = want.X-int(request.x), want.Y-r.Y
		return v.Sub(want), nil
	case C.CEDAR_JPEG_CUT_SHORT:
		return v, codec.ErrJPEGCutShort
	case C.CEDAR_JPEG_NO_MEMORY:
		return v, errNoMemory
	}
	message := request.message // The copy escapes, where otherwise every request would.
	return v, fmt.Errorf("the JPEG cannot be decoded: %s", C.GoString(&message[0]))
}
