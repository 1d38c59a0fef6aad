package ipc

import (
	"errors"
	"math"
)

// continuation starts each message, but for those of writers from before 2019.
const continuation = "\xff\xff\xff\xff"

// The slots and tags in Arrow's Message.fbs.
const (
	messageVersion    = 0
	messageHeaderTag  = 1
	messageHeader     = 2
	messageBodyLength = 3

	schemaTag      = 1
	dictionaryTag  = 2
	recordBatchTag = 3

	batchLength      = 0
	batchNodes       = 1
	batchBuffers     = 2
	batchCompression = 3
	batchVariadic    = 4

	dictionaryID    = 0
	dictionaryData  = 1
	dictionaryDelta = 2

	version4 = 3
)

// Span is a range of a file's bytes.
type Span struct{ Start, End int64 }

func (s Span) size() int64 { return s.End - s.Start }

// message is one of a file's parts. Its tag is 0 if it marks the end of a stream.
type message struct {
	tag, version int64
	header       flat
	whole, body  Span
}

var errCut = errors.New("it is cut short or damaged: a message goes past its end")

// readMessage reads the metadata of the message at an offset, and nothing from end on.
func readMessage(read func(Span) []byte, offset, end int64) message {
	const mostMetadata = 256 << 20
	take := func(n int64) []byte {
		if offset < 0 || n < 0 || n > min(end-offset, mostMetadata) {
			must(errCut)
		}
		offset += n
		return read(Span{offset - n, offset})
	}
	m := message{whole: Span{Start: offset}}
	length := take(4)
	if string(length) == continuation {
		length = take(4)
	}
	var bodySize int64
	if n := intAt(length, 0, 4); n != 0 {
		root := rootOf(take(n))
		m.tag, m.version, m.header = root.number(messageHeaderTag, 1, 0), root.number(messageVersion, 2, 0), root.slot(messageHeader)
		bodySize = root.number(messageBodyLength, 8, 0)
		require(m.tag != 0, "a message has no content")
		require(m.version >= version4, "a message is of no version since Arrow 0.8")
	}
	if bodySize < 0 || bodySize > end-offset {
		must(errCut)
	}
	m.body, m.whole.End = Span{offset, offset + bodySize}, offset+bodySize
	return m
}

// codec is what the buffers of a batch are compressed with.
type codec uint8

const (
	uncompressed codec = iota
	lz4Frame
	zstandard
)

// buffer is where a part of an array is stored.
type buffer struct {
	Span
	codec codec
}

// array is one field of a batch.
type array struct {
	*Field
	length, nulls int64
	// validity is a bit for each value. The meaning of the buffers depends on the type.
	validity buffer
	buffers  []buffer
	children []*array
}

// batch is the layout of a record batch, or of a dictionary's values.
type batch struct {
	rows   int64
	codec  codec
	arrays []*array
}

// batchParser holds what the fields have not yet taken of a batch's metadata.
type batchParser struct {
	message
	codec                    codec
	nodes, buffers, variadic []byte
}

const pairSize = 16

func (m message) batch(table flat, fields []*Field) *batch {
	p := batchParser{
		message: m, nodes: table.slot(batchNodes).vector(pairSize),
		buffers: table.slot(batchBuffers).vector(pairSize), variadic: table.slot(batchVariadic).vector(8),
	}
	if compression := table.slot(batchCompression); compression.present() {
		p.codec = []codec{lz4Frame, zstandard}[compression.number(0, 1, 0)]
	}
	b := &batch{rows: table.number(batchLength, 8, 0), codec: p.codec}
	require(b.rows >= 0 && b.rows <= math.MaxInt32, "a batch has an impossible number of rows")
	for _, f := range fields {
		a := p.array(f)
		require(a.length == b.rows, "the columns of a batch differ in length")
		b.arrays = append(b.arrays, a)
	}
	require(len(p.nodes) == 0 && len(p.buffers) == 0, "a batch has more columns than the schema")
	return b
}

func takePair(from *[]byte) (first, second int64) {
	require(len(*from) >= pairSize, "a batch has fewer columns than the schema")
	first, second = intAt(*from, 0, 8), intAt(*from, 1, 8)
	*from = (*from)[pairSize:]
	return first, second
}

func (p *batchParser) buffer() buffer {
	offset, size := takePair(&p.buffers)
	require(offset >= 0 && size >= 0 && size <= p.body.size()-offset, "a buffer lies outside its batch")
	return buffer{Span{p.body.Start + offset, p.body.Start + offset + size}, p.codec}
}

func (p *batchParser) array(f *Field) *array {
	const mostValues = 1 << 40
	a := &array{Field: f}
	a.length, a.nulls = takePair(&p.nodes)
	require(a.nulls >= 0 && a.nulls <= a.length && a.length <= mostValues, "a column has an impossible length")
	hasValidity, buffers := p.layout(f)
	if hasValidity {
		a.validity = p.buffer()
	}
	for range buffers {
		a.buffers = append(a.buffers, p.buffer())
	}
	if f.index == nil {
		for _, child := range f.Children {
			a.children = append(a.children, p.array(child))
		}
	}
	return a
}

// layout counts the buffers of a field's own.
func (p *batchParser) layout(f *Field) (hasValidity bool, others int64) {
	if f.index != nil {
		return true, 1
	}
	switch f.Type {
	case Null, RunEncoded:
		return false, 0
	case Struct, FixedList:
		return true, 0
	case Binary, String, LargeBinary, LargeString, ListView, LargeListView:
		return true, 2
	case BinaryView, StringView:
		count := intAt(p.variadic, 0, 8)
		p.variadic = p.variadic[8:]
		return true, 1 + min(max(count, 0), math.MaxInt32)
	case Union:
		if f.dense {
			return p.version == version4, 2
		}
		return p.version == version4, 1
	default:
		return true, 1
	}
}
