package parquet

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/buffers"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/snappy"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

var errChecksum = errors.New("a page fails its checksum")

// header is that of a page, and where in the file the page's body lies.
type header struct {
	format.PageHeader
	offset int64
	body   span
}

// readHeader refuses a page that goes past end, or would take too much memory to decode.
func readHeader(in *stream.Reader, end int64) (*header, error) {
	h := &header{offset: in.Offset()}
	if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(in)).Decode(&h.PageHeader); err != nil {
		return nil, fmt.Errorf("a page's header is damaged: %w", err)
	}
	h.body = span{in.Offset(), in.Offset() + int64(h.CompressedPageSize)}
	if size := max(int64(h.UncompressedPageSize), int64(h.count())*bytesPerValue); size > find.MaxSample {
		return nil, find.TooLarge("a page", size)
	}
	if levels := h.levelsSize(); h.body.End > end || levels < 0 || levels > int(min(h.CompressedPageSize, h.UncompressedPageSize)) {
		return nil, errDamaged
	}
	return h, nil
}

func (h *header) isData() bool { return h.Type == format.DataPage || h.Type == format.DataPageV2 }

// count is the number of its entries, nulls included.
func (h *header) count() int {
	return int(max(h.DataPageHeader.V.NumValues, h.DataPageHeaderV2.V.NumValues, h.DictionaryPageHeader.V.NumValues, 0))
}

func (h *header) encoding() format.Encoding {
	switch h.Type {
	case format.DataPage:
		return h.DataPageHeader.V.Encoding
	case format.DataPageV2:
		return h.DataPageHeaderV2.V.Encoding
	}
	return format.Plain
}

func usesDictionary(e format.Encoding) bool {
	return e == format.RLEDictionary || e == format.PlainDictionary //nolint:staticcheck // Old files use it.
}

// levelsSize counts the first bytes of the body that are not compressed. Only version 2 has them.
func (h *header) levelsSize() int {
	return int(h.DataPageHeaderV2.V.RepetitionLevelsByteLength) + int(h.DataPageHeaderV2.V.DefinitionLevelsByteLength)
}

// levelsFrom returns the reader of the levels, given those first bytes and the rest, decompressed.
func (h *header) levelsFrom(first []byte, content *stream.Reader) *stream.Reader {
	if h.Type == format.DataPageV2 {
		return stream.FromBytes(first)
	}
	return content
}

// codecOf returns what a page's content is compressed with. Some writers call a page of nulls compressed, though it has none.
func (r *chunkReader) codecOf(h *header) format.CompressionCodec {
	v2 := &h.DataPageHeaderV2.V
	if h.Type == format.DataPageV2 && (v2.IsCompressed.Valid && !v2.IsCompressed.V || v2.NumNulls == v2.NumValues) {
		return format.Uncompressed
	}
	return r.codec
}

// readWhole returns the first bytes and the content of the page whose body is next. They last until the next page is read.
func (r *chunkReader) readWhole(in *stream.Reader, h *header) (first, content []byte, err error) {
	body, err := take(in, int(h.CompressedPageSize))
	if err != nil {
		return nil, nil, err
	}
	if h.CRC != 0 && crc32.ChecksumIEEE(body) != uint32(h.CRC) {
		return nil, nil, errChecksum
	}
	first, content = body[:h.levelsSize()], body[h.levelsSize():]
	if codec := r.codecOf(h); codec != format.Uncompressed {
		r.decompressed = buffers.Extend(r.decompressed[:0], int(h.UncompressedPageSize))
		if content, err = pq.LookupCompressionCodec(codec).Decode(r.decompressed, content); err != nil {
			return nil, nil, fmt.Errorf("%w: %v", errDamaged, err)
		}
	}
	return first, content, nil
}

// pageStream is a page as it is decompressed.
type pageStream struct {
	levels, content *stream.Reader
	// snappy is the decoder, if it is that one.
	snappy *snappy.Reader
	// verify reads the page to its end.
	verify func() error
}

var streamedCodecs = []format.CompressionCodec{format.Uncompressed, format.Snappy, format.Gzip, format.Zstd}

// streamPage shows f a page without holding it in memory, if its codec allows that. It may call f twice.
func (r *chunkReader) streamPage(h *header, f func(pageStream) error) error {
	in, sum := r.file.open(h.body), crc32.NewIEEE()
	if h.CRC != 0 {
		in = stream.NewReader(io.TeeReader(in, sum))
	}
	first, err := take(in, h.levelsSize())
	if err != nil {
		return err
	}
	first = slices.Clone(first)
	var p pageStream
	var content io.Reader
	switch r.codecOf(h) {
	case format.Uncompressed:
		content = in
	case format.Snappy:
		p.snappy = snappy.NewReader(in, h.body.size()-int64(len(first)))
		content = p.snappy
	case format.Gzip:
		content, err = gzip.NewReader(in)
	case format.Zstd: // With a concurrency of 1 it needs no Close.
		content, err = zstd.NewReader(in, zstd.WithDecoderConcurrency(1))
	default:
		return r.wholePage(r.file.open(h.body), h, f)
	}
	if err != nil {
		return err
	}
	p.content = stream.NewReader(content)
	p.levels = h.levelsFrom(first, p.content)
	p.verify = func() error {
		if err := errors.Join(p.content.Drain(), in.Drain()); err != nil || h.CRC == 0 || sum.Sum32() == uint32(h.CRC) {
			return err
		}
		return errChecksum
	}
	if err := f(p); !errors.Is(err, snappy.ErrFarCopy) {
		return err
	}
	return r.wholePage(r.file.open(h.body), h, f)
}

// wholePage is streamPage for a page that is next in in, and is decompressed at once.
func (r *chunkReader) wholePage(in *stream.Reader, h *header, f func(pageStream) error) error {
	first, content, err := r.readWhole(in, h)
	if err != nil {
		return err
	}
	p := pageStream{content: stream.FromBytes(content), verify: func() error { return nil }}
	p.levels = h.levelsFrom(first, p.content)
	return f(p)
}
