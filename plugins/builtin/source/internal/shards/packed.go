package shards

import (
	"bufio"
	"context"
	"io"
	"sort"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// frameSize is the content in one frame of a Copied layout. A block's last record may cost one more.
const frameSize = index.BlockSize / 8

// With these options neither constructor can fail, and nothing needs closing.
var (
	frameEncoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(frameSize), zstd.WithZeroFrames(true))
		return e
	})
	frameDecoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(frameSize))
		return d
	})
)

// packer puts in an index what lets a reader start in the middle of a compressed file.
type packer struct {
	w       *index.Writer
	last    stream.Mark
	pending []byte // content that is not yet a frame
	copied  int64
	frame   []byte
}

func (p *packer) reset(w *index.Writer) { *p = packer{w: w} }

func (p *packer) setLayout(c stream.Compression) {
	if c == stream.Gzip {
		p.w.Layout = index.Gzipped
	} else if c != stream.None {
		p.w.Layout = index.Copied
	}
}

func (p *packer) put(point index.Point, content []byte) {
	p.frame = frameEncoder().EncodeAll(content, p.frame[:0])
	point.Blob = p.w.Put(p.frame)
	p.w.Points = append(p.w.Points, point)
}

// mark keeps the last mark before each block, so that little is decoded only to be thrown away.
func (p *packer) mark(m stream.Mark) {
	if p.w.Layout != index.Gzipped {
		return
	}
	nextBlock := (p.last.Plain + index.BlockSize - 1) / index.BlockSize * index.BlockSize
	if m.Plain > nextBlock {
		p.putMark()
	}
	m.Window = append(p.last.Window[:0], m.Window...)
	p.last = m
}

func (p *packer) putMark() {
	p.put(index.Point{Plain: p.last.Plain, Stored: p.last.Stored, Bit: p.last.Bit}, p.last.Window)
}

// Write takes the content of a Copied layout.
func (p *packer) Write(content []byte) (int, error) {
	for rest := content; len(rest) > 0 && p.w.Layout == index.Copied; {
		n := min(len(rest), frameSize-len(p.pending))
		if p.pending, rest = append(p.pending, rest[:n]...), rest[n:]; len(p.pending) == frameSize {
			p.putPending()
		}
	}
	return len(content), nil
}

func (p *packer) putPending() {
	p.put(index.Point{Plain: p.copied}, p.pending)
	p.copied, p.pending = p.copied+int64(len(p.pending)), p.pending[:0]
}

func (p *packer) finish() {
	switch p.w.Layout {
	case index.Gzipped:
		p.putMark()
	case index.Copied:
		p.putPending()
	}
}

// readContent fills p with the content from offset on.
func (h *handle) readContent(ctx context.Context, p []byte, offset int64) error {
	x := h.shard.index
	at := sort.Search(len(x.Points), func(i int) bool { return x.Points[i].Plain > offset }) - 1
	switch x.Layout {
	case index.Gzipped:
		return find.Fault(h.readGzipped(ctx, p, offset, x.Points[at:]))
	case index.Copied:
		return find.Fault(h.readCopied(p, offset, x.Points[at:]))
	case index.Derived:
		_, err := h.index.ReadAt(p, offset)
		return find.Fault(err)
	}
	return find.Fault(h.data.ReadAt(ctx, p, offset))
}

func (h *handle) readFrame(point index.Point, buf []byte) ([]byte, error) {
	frame, err := point.Blob.Read(h.index)
	if err != nil {
		return nil, err
	}
	return frameDecoder().DecodeAll(frame, buf[:0])
}

func (h *handle) readGzipped(ctx context.Context, p []byte, offset int64, points []index.Point) error {
	const overlap = 256 << 10
	from := points[0]
	window, err := h.readFrame(from, nil)
	if err != nil {
		return err
	}
	// One read usually brings all that is needed.
	span := h.data.Info().Size - from.Stored
	if len(points) > 1 {
		span = min(span, points[1].Stored-from.Stored+overlap)
	}
	in := bufio.NewReaderSize(stream.NewSection(ctx, h.data, from.Stored), int(min(span, 4*index.BlockSize)))
	content := stream.Resume(in, stream.Mark{Bit: from.Bit, Window: window})
	if _, err = io.CopyN(io.Discard, content, offset-from.Plain); err == nil {
		_, err = io.ReadFull(content, p)
	}
	return err
}

func (h *handle) readCopied(p []byte, offset int64, points []index.Point) (err error) {
	var content []byte
	for _, point := range points {
		if content, err = h.readFrame(point, content); err != nil {
			return err
		}
		if p = p[copy(p, content[max(0, offset-point.Plain):]):]; len(p) == 0 {
			return nil
		}
	}
	return io.ErrUnexpectedEOF
}
