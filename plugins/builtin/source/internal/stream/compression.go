package stream

import (
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// Compression is how a whole file is packed.
type Compression int

// The kinds of Compression.
const (
	None Compression = iota
	Gzip
	Zstd
	Bzip2
	XZ
)

const gzipMagic = "\x1f\x8b\x08"

// detect tells a file's Compression from its first 16 bytes, and refuses those that it cannot undo.
func detect(head []byte) (Compression, error) {
	has := func(at int, magic string) bool { return len(head) > at && bytes.HasPrefix(head[at:], []byte(magic)) }
	var other string
	switch {
	case has(0, gzipMagic):
		return Gzip, nil
	case has(0, "\x28\xb5\x2f\xfd"), has(1, "\x2a\x4d\x18") && head[0]&0xf0 == 0x50: // pzstd starts with a skippable frame
		return Zstd, nil
	case has(0, "BZh") && (has(4, "1AY&SY") || has(4, "\x17rE8P\x90")): // a first block, or the end of no content
		return Bzip2, nil
	case has(0, "\xfd7zXZ\x00"):
		return XZ, nil
	case has(0, "7z\xbc\xaf\x27\x1c"):
		other = "7-Zip"
	case has(0, "Rar!\x1a\x07"):
		other = "RAR"
	case has(0, "\xff\x06\x00\x00sNaPpY"):
		other = "Snappy"
	case has(0, "\x89LZO\x00"):
		other = "lzop"
	case has(0, "\x04\x22\x4d\x18"):
		other = "lz4"
	case has(0, "PK\x03\x04"):
		other = "zip (as an Excel workbook is)"
	default:
		return None, nil
	}
	return None, fmt.Errorf("it is packed with %s; unpack it, use gzip, zstd, bzip2 or xz, or pass over it with `exclude`", other)
}

// Unpack returns a file's content, which is in itself if that is not compressed. Ratio is as in
// limitExpansion, and mark, which may be nil, as in gunzip.
func Unpack(in *Reader, ratio int64, mark func(Mark)) (*Reader, Compression, error) {
	head, err := in.Peek(16)
	if err != nil && err != io.EOF {
		return nil, None, err
	}
	compression, err := detect(head)
	var content io.Reader
	switch compression {
	case None:
		return in, None, err
	case Gzip:
		content = gunzip(in, mark)
	case Zstd:
		content, err = unzstd(in)
	case Bzip2:
		content = decoder{"bzip2", bzip2.NewReader(in)}
	case XZ:
		content, err = unxz(in)
	}
	return NewReader(limitExpansion(content, in, ratio)), compression, err
}

// maxWindow bounds the memory that a file may ask its decoder to take.
const maxWindow = 512 << 20

func unzstd(src io.Reader) (io.Reader, error) {
	// With a concurrency of 1 the decoder starts no goroutines, and so needs no Close.
	d, err := zstd.NewReader(src, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	return decoder{"zstd", d}, err
}

func unxz(src io.Reader) (io.Reader, error) {
	content, err := xz.NewReader(src, maxWindow)
	d := decoder{"xz", content}
	return d, d.explain(err)
}

// decoder words the errors of a library's reader.
type decoder struct {
	format  string
	content io.Reader
}

func (d decoder) Read(p []byte) (int, error) {
	n, err := d.content.Read(p)
	if err == io.EOF {
		return n, err
	}
	return n, d.explain(err)
}

func (d decoder) explain(err error) error {
	switch {
	case errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return errors.New("its zstd window is over the limit of 512 MiB; compress it again without --long")
	case errors.Is(err, xz.ErrMemlimit):
		return errors.New("its xz dictionary is over the limit of 512 MiB; compress it again with a preset such as -9")
	case errors.Is(err, xz.ErrBuf):
		err = io.ErrUnexpectedEOF
	}
	return damaged(d.format, err)
}

// limitExpansion fails once content has given 64 MiB more than ratio times what it took from packed.
func limitExpansion(content io.Reader, packed *Reader, ratio int64) io.Reader {
	return &limited{content: content, packed: packed, ratio: ratio}
}

type limited struct {
	content      io.Reader
	packed       *Reader
	ratio, given int64
}

func (l *limited) Read(p []byte) (int, error) {
	const allowance = 64 << 20
	n, err := l.content.Read(p)
	if l.given += int64(n); (l.given-allowance)/l.ratio > l.packed.Offset() {
		return 0, fmt.Errorf("it expands to over %d times its size; if that is right, raise `max_expansion`", l.ratio)
	}
	return n, err
}

// IsFault reports whether err comes from storage, rather than from what is stored.
func IsFault(err error) bool { return op.IsTransient(err) || op.IsFatal(err) }
