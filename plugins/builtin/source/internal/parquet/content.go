package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/snappy"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

var (
	errWholePage = errors.New("the page can only be decoded whole")
	errDamaged   = errors.New("a page is damaged")
)

// content is a page as it is decompressed.
type content struct {
	*stream.Reader
	size int64
}

// readContent shows f the page that in is at. It decodes only as far as f reads, unless there is a
// checksum to verify.
func readContent(in *stream.Reader, h *format.PageHeader, codec format.CompressionCodec, f func(content) error) error {
	size, sum := int64(h.CompressedPageSize), crc32.NewIEEE()
	if h.CRC != 0 {
		in = stream.NewReader(io.TeeReader(io.LimitReader(in, size), sum))
	}
	var levels bytes.Buffer // Version 2 leaves them uncompressed.
	if v2 := &h.DataPageHeaderV2.V; h.Type == format.DataPageV2 {
		n := int64(v2.RepetitionLevelsByteLength) + int64(v2.DefinitionLevelsByteLength)
		if size -= n; n < 0 || size < 0 {
			return errDamaged
		}
		if _, err := io.CopyN(&levels, in, n); err != nil {
			return err
		}
		if size == 0 || v2.IsCompressed.Valid && !v2.IsCompressed.V {
			codec = format.Uncompressed
		}
	}
	plain, err := decompress(in, size, codec)
	if err != nil {
		return err
	}
	defer plain.Close()
	c := content{stream.NewReader(io.MultiReader(&levels, plain)), int64(h.UncompressedPageSize)}
	if err = f(c); err == nil && codec == format.Gzip {
		err = c.Drain()
	}
	if err == nil && h.CRC != 0 {
		if err = in.Drain(); err == nil && sum.Sum32() != uint32(h.CRC) {
			err = errors.New("a page fails its checksum")
		}
	}
	return err
}

func decompress(in *stream.Reader, size int64, codec format.CompressionCodec) (io.ReadCloser, error) {
	switch codec {
	case format.Uncompressed:
		return io.NopCloser(io.LimitReader(in, size)), nil
	case format.Snappy:
		return io.NopCloser(snappy.NewReader(in, size)), nil
	case format.Gzip:
		return gzip.NewReader(io.LimitReader(in, size))
	case format.Zstd:
		d, err := zstd.NewReader(io.LimitReader(in, size), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return d.IOReadCloser(), nil
	}
	return nil, errWholePage
}

// length reads the length that stands before a value or some levels.
func (c content) length() (int64, error) {
	data, err := c.Peek(4)
	if err != nil {
		return 0, err
	}
	n := int64(binary.LittleEndian.Uint32(data))
	return n, c.Skip(4)
}

// appendTo adds the next n bytes to buf.
func (c content) appendTo(buf []byte, n int64) ([]byte, error) {
	if n < 0 || n > c.size-c.Offset() {
		return buf, errDamaged
	}
	start := len(buf)
	buf = slices.Grow(buf, int(n))[:start+int(n)]
	_, err := io.ReadFull(c, buf[start:])
	return buf, err
}

// levels reads count levels of at most most, out of size bytes.
func (c content) levels(size int64, count int, most uint8) ([]uint8, error) {
	stored, err := c.appendTo(nil, size)
	if err != nil || most == 0 {
		return make([]uint8, count), err
	}
	levels, err := (&rle.Encoding{BitWidth: bits.Len8(most)}).DecodeLevels(nil, stored)
	if err == nil && len(levels) < count {
		err = errDamaged
	}
	return levels[:min(count, len(levels))], err
}
