package ipc

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
)

const magic = "ARROW1"

// The slots in Arrow's File.fbs, and the size of an entry in its lists.
const (
	footerSchema       = 1
	footerDictionaries = 2
	footerBatches      = 3
	footerEntrySize    = 24
)

// These numbers decide the blocks, and so the shuffled order.
const (
	// Batches below smallBatch bytes are joined. Others are read in place, which a joined block cannot be.
	smallBatch = 256 << 10
	// A batch is cut into blocks of at most largestBlock bytes.
	largestBlock = 8 << 20
	// A compressed one is decoded from its start for each block, so it is cut into few.
	packedBlocks, leastPacked, mostPacked = 8, 32 << 20, 256 << 20
)

// Looks reports whether a file starts as an IPC file or stream does.
func Looks(head []byte) bool {
	return bytes.HasPrefix(head, []byte(magic)) || bytes.HasPrefix(head, []byte(continuation))
}

// Piece is consecutive rows of one record batch. An index stores it with encoding/binary.
type Piece struct {
	Message     Span
	First, Rows int64
	// Size is about what the rows take in memory.
	Size int64
	// Dictionaries counts those of the file that come before the batch.
	Dictionaries int64
}

// Block is the rows that are read together.
type Block []Piece

// Measure adds up the pieces.
func (b Block) Measure() (rows, size int64) {
	for _, p := range b {
		rows, size = rows+p.Rows, size+p.Size
	}
	return rows, size
}

// Dictionary is a message that replaces the values of a dictionary, or adds to them.
type Dictionary struct {
	ID      int64 `json:"id"`
	Adds    bool  `json:"adds,omitzero"`
	Rows    int64 `json:"rows"`
	Message Span  `json:"message"`
}

// Counts says what the batches so far have in one field.
type Counts struct{ Nulls, Values int64 }

// Scanner goes through the metadata of a file.
type Scanner struct {
	Schema       *Schema
	Dictionaries []Dictionary

	ctx    context.Context
	file   storage.File
	remote bool
	// ahead is what was read last, from the offset aheadAt. readAhead is how much more than is asked for to read next.
	ahead              []byte
	aheadAt, readAhead int64

	// A file lists its batches in its footer, and a stream has them from offset on.
	isFile                            bool
	listedDictionaries, listedBatches []byte
	offset                            int64
	ended                             bool

	waiting []Piece
	counts  map[*Field]Counts
	// dictionaryCounts are by id, as the values' top field is not one of the schema's.
	dictionaryCounts map[int64]Counts
}

// ReadSchema reads no more of a file than that.
func ReadSchema(ctx context.Context, file storage.File, remote bool) (*Schema, error) {
	s, err := Scan(ctx, file, remote)
	if err != nil {
		return nil, err
	}
	return s.Schema, nil
}

// Scan reads a file's schema.
func Scan(ctx context.Context, file storage.File, remote bool) (_ *Scanner, err error) {
	defer guard(&err)
	s := &Scanner{ctx: ctx, file: file, remote: remote, counts: map[*Field]Counts{}, dictionaryCounts: map[int64]Counts{}}
	s.expect(0)
	head := s.read(Span{0, min(s.size(), 8)})
	switch {
	case bytes.HasPrefix(head, []byte(magic)):
		s.readFooter()
	case bytes.HasPrefix(head, []byte("FEA1")):
		return nil, errors.New("it is a Feather file of version 1; read it with pyarrow.feather, and write it again")
	case Looks(head):
		s.readSchema()
	default:
		if s.tryOldStream() != nil {
			return nil, errors.New("it is not an Arrow file or stream")
		}
	}
	return s, nil
}

func (s *Scanner) size() int64 { return s.file.Info().Size }

// expect sizes the next read. After a small batch the next messages are near, and one request gets many.
func (s *Scanner) expect(bodySize int64) {
	switch {
	case !s.remote:
		s.readAhead = 4 << 10
	case bodySize > 0 && bodySize < 1<<20:
		s.readAhead = 4 << 20
	default:
		s.readAhead = 64 << 10
	}
}

// read returns bytes that stay valid.
func (s *Scanner) read(span Span) []byte {
	if span.Start < s.aheadAt || span.End > s.aheadAt+int64(len(s.ahead)) {
		data := make([]byte, min(span.End+s.readAhead, s.size())-span.Start)
		must(find.Fault(s.file.ReadAt(s.ctx, data, span.Start)))
		s.ahead, s.aheadAt = data, span.Start
	}
	return s.ahead[span.Start-s.aheadAt : span.End-s.aheadAt]
}

func (s *Scanner) readSchema() {
	m := readMessage(s.read, 0, s.size())
	require(m.tag == schemaTag, "it does not start with a schema")
	s.Schema, s.offset = schemaOf(m.header), m.whole.End
}

func (s *Scanner) tryOldStream() (err error) {
	defer guard(&err)
	const mostSchema = 1 << 20 // Any file's first bytes are some length.
	require(intAt(s.read(Span{0, min(s.size(), 4)}), 0, 4) < mostSchema, "its schema is too large")
	s.readSchema()
	return nil
}

func (s *Scanner) readFooter() {
	const mostFooter = 256 << 20
	end := s.size() - int64(4+len(magic))
	if end < int64(len(magic)) || string(s.read(Span{end, s.size()})[4:]) != magic {
		must(errors.New("it is cut short: it lacks the footer of an Arrow file"))
	}
	length := intAt(s.read(Span{end, end + 4}), 0, 4)
	require(length > 0 && length <= min(end, mostFooter), "its footer has an impossible length")
	footer := rootOf(s.read(Span{end - length, end}))
	s.Schema, s.isFile = schemaOf(footer.slot(footerSchema)), true
	s.listedDictionaries = footer.slot(footerDictionaries).vector(footerEntrySize)
	s.listedBatches = footer.slot(footerBatches).vector(footerEntrySize)
}

func (s *Scanner) nextListed(listed *[]byte, tag int64) message {
	m := readMessage(s.read, intAt(*listed, 0, 8), s.size())
	require(m.tag == tag && m.body.size() == intAt(*listed, 2, 8), "its footer does not describe its batches")
	*listed = (*listed)[footerEntrySize:]
	return m
}

func (s *Scanner) addDictionary(m message) {
	id, values := s.Schema.dictionaryIn(m)
	s.Dictionaries = append(s.Dictionaries, Dictionary{id, m.header.number(dictionaryDelta, 1, 0) != 0, values.length, m.whole})
	s.count(values)
	s.dictionaryCounts[id] = s.counts[values.Field]
}

func (s *Schema) dictionaryIn(m message) (id int64, values *array) {
	require(m.tag == dictionaryTag, "a dictionary is not where it was")
	id = m.header.number(dictionaryID, 8, 0)
	require(s.dictionaries[id] != nil, "a dictionary belongs to no column")
	return id, m.batch(m.header.slot(dictionaryData), []*Field{s.dictionaries[id]}).arrays[0]
}

// advance reads one message, or finds the end.
func (s *Scanner) advance() {
	if s.isFile {
		switch {
		case len(s.listedDictionaries) > 0:
			s.addDictionary(s.nextListed(&s.listedDictionaries, dictionaryTag))
		case len(s.listedBatches) > 0:
			s.addBatch(s.nextListed(&s.listedBatches, recordBatchTag))
		default:
			s.ended = true
		}
		return
	}
	if s.offset == s.size() {
		must(errors.New("it is cut short, or its writer was not closed: it lacks the mark at the end of a stream"))
	}
	m := readMessage(s.read, s.offset, s.size())
	s.offset = m.whole.End
	switch m.tag {
	case 0:
		s.ended = true
		const padding = 64
		if rest := s.size() - s.offset; rest > padding || len(bytes.Trim(s.read(Span{s.offset, s.size()}), "\x00")) > 0 {
			must(fmt.Errorf("it has %d more bytes after the end of its stream; give each stream a file of its own", rest))
		}
	case dictionaryTag:
		s.addDictionary(m)
	default:
		require(m.tag == recordBatchTag, "a message is no batch")
		s.addBatch(m)
	}
}

func (s *Scanner) addBatch(m message) {
	s.expect(m.body.size())
	b := m.batch(m.header, s.Schema.Fields)
	var size int64
	for _, a := range b.arrays {
		s.count(a)
		size += s.measure(a)
	}
	most := int64(largestBlock)
	if b.codec != uncompressed {
		most = min(max(size/packedBlocks, leastPacked), mostPacked)
	}
	const mostParts = 1 << 16
	parts := min(size/most+1, b.rows, mostParts)
	for part := range parts {
		first, end := part*b.rows/parts, (part+1)*b.rows/parts
		s.waiting = append(s.waiting, Piece{m.whole, first, end - first, size / parts, int64(len(s.Dictionaries))})
	}
}

func (s *Scanner) count(a *array) {
	c := s.counts[a.Field]
	s.counts[a.Field] = Counts{c.Nulls + a.nulls, c.Values + a.length - a.nulls}
	for _, child := range a.children {
		s.count(child)
	}
}

// Counts is about the batches that have been read.
func (s *Scanner) Counts(f *Field) Counts {
	c := s.counts[f]
	if f.index != nil {
		values := s.dictionaryCounts[f.dictionaryID]
		return Counts{c.Nulls + values.Nulls, min(c.Values, values.Values)}
	}
	return c
}

// measure estimates an array's size in memory. Every value takes something, even where none is stored.
func (s *Scanner) measure(a *array) int64 {
	const worthARead, mostBytes = 1 << 10, 1 << 40
	var size int64
	for _, b := range a.buffers {
		stored := b.size()
		if b.codec != uncompressed && stored > worthARead && !a.isFixed() {
			stored = max(stored, min(intAt(s.read(Span{b.Start, b.Start + 8}), 0, 8), mostBytes))
		}
		size += stored
	}
	if a.isFixed() {
		size = max(size, min(a.length, mostBytes/int64(a.Width+1))*int64(a.Width))
	}
	for _, child := range a.children {
		size += s.measure(child)
	}
	return min(max(size, a.length), mostBytes)
}

// isFixed reports whether the array's one buffer has Width bytes for each value.
func (a *array) isFixed() bool { return len(a.buffers) == 1 && a.index == nil && a.Width > 0 }

// BetweenBatches reports whether the blocks so far hold no part of a batch without the rest.
func (s *Scanner) BetweenBatches() bool { return len(s.waiting) == 0 || s.waiting[0].First == 0 }

// Next returns the next block, or nil at the end.
func (s *Scanner) Next() (block Block, err error) {
	defer guard(&err)
	const mostPieces = 1 << 12
	for size := int64(0); size < index.BlockSize && len(block) < mostPieces; {
		for len(s.waiting) == 0 && !s.ended {
			s.advance()
		}
		if len(s.waiting) == 0 || len(block) > 0 && max(block[0].Size, s.waiting[0].Size) >= smallBatch {
			break
		}
		size += s.waiting[0].Size
		block, s.waiting = append(block, s.waiting[0]), s.waiting[1:]
	}
	return block, nil
}
