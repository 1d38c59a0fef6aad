package audio

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/bitstream"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/media"
)

// headSize is enough to tell the format, and holds most headers.
const headSize = 16 << 10

// file is a bitstream.File. It starts after any ID3v2 tags, which taggers put before any format.
type file struct {
	ctx   context.Context
	in    media.Input
	start int64
	head  []byte
	// keepsIndex says that other parts of the file are likely to be asked for.
	keepsIndex bool
}

func openFile(ctx context.Context, in media.Input, span bitstream.Span) (f *file, err error) {
	const tagHeader, hasFooter = 10, 0x10
	f = &file{ctx: ctx, in: in, keepsIndex: span != bitstream.Whole()}
	if f.Size() == 0 {
		return nil, errors.New("the file is empty")
	}
	for {
		if f.head, err = f.Read(0, headSize); err != nil {
			return nil, err
		}
		if len(f.head) < tagHeader || !bytes.HasPrefix(f.head, []byte("ID3")) {
			return f, nil
		}
		var size int64
		for _, b := range f.head[6:tagHeader] {
			size = size<<7 | int64(b&0x7f)
		}
		if size += tagHeader; f.head[5]&hasFooter != 0 {
			size += tagHeader
		}
		if size >= f.Size() {
			return nil, fmt.Errorf("%w: it ends with its ID3 tag", bitstream.ErrTruncated)
		}
		f.start, f.head = f.start+size, nil
	}
}

func (f *file) Size() int64 { return f.in.Size() - f.start }

func (f *file) Read(offset, n int64) ([]byte, error) {
	end := min(offset+n, f.Size())
	if end <= int64(len(f.head)) {
		return f.head[offset:end], nil
	}
	return f.in.Read(f.ctx, f.start+offset, end-offset)
}

func (f *file) Index(build func([]byte) ([]int64, error)) ([]int64, error) {
	afterTags := func(data []byte) ([]int64, error) { return build(data[f.start:]) }
	if !f.keepsIndex && f.in.File == nil {
		return afterTags(f.in.Data)
	}
	return media.IndexWith(f.ctx, f.in, decoders, afterTags)
}
