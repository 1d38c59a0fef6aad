package shards

import (
	"context"
	"fmt"
	"unsafe"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/buffers"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
)

// Record is the bytes of one entry. They last only for the call that is given them.
type Record struct {
	Data  []byte
	File  int
	Row   int64
	owned bool
}

// Keep returns a part of the record in the chunk's memory.
func (r Record) Keep(c *op.Chunk, part []byte) []byte {
	if r.owned {
		return part[:len(part):len(part)]
	}
	kept := c.Alloc(len(part))
	copy(kept, part)
	return kept
}

// Decoder sets an item's fields. One goroutine uses it, for one chunk.
type Decoder func(r Record, c *op.Chunk, it *op.Item) error

// NewDecoder makes a Decoder of the fields that want accepts.
type NewDecoder func(ctx context.Context, want func(field string) bool) Decoder

// segment is consecutive records of one file, as they are stored. They are decoded one by one, as they are read.
type segment struct {
	set        *Set
	newDecoder NewDecoder
	want       func(string) bool

	file  int
	first int64 // the file's row
	// content starts at the offset start, as the entries count.
	content []byte
	start   int64
	entries []index.Entry
	// borrowed means that the content is a chunk's memory.
	borrowed bool
}

func (s *segment) Len() int { return len(s.entries) }

func (s *segment) Size() int64 {
	return int64(cap(s.content) + cap(s.entries)*int(unsafe.Sizeof(index.Entry{})))
}

func (s *segment) Buffers() []op.Buffer {
	return []op.Buffer{op.BufferOf(&s.content, buffers.Put), op.BufferOf(&s.entries, nil)}
}

func (s *segment) Release() {
	if !s.borrowed {
		buffers.Put(s.content)
	}
	s.content, s.borrowed = nil, false
}

func (s *segment) Read(ctx context.Context, c *op.Chunk, rows []op.Row) error {
	decode := s.newDecoder(ctx, s.want)
	for _, row := range rows {
		s.decode(decode, row.N, c, row.Item)
	}
	return ctx.Err()
}

func (s *segment) decode(decode Decoder, n int, c *op.Chunk, it *op.Item) {
	e, row := s.entries[n], s.first+int64(n)
	r := Record{Data: s.content[e.Start-s.start:][:e.Length], File: s.file, Row: row, owned: s.borrowed}
	it.Key = s.set.Key(s.file, row)
	err := decode(r, c, it)
	if stale := s.set.checkSum(r, it.Key, e); stale != nil {
		it.Fail(op.SourceStep, stale)
	} else if err != nil {
		it.Fail(op.SourceStep, fmt.Errorf("%s: %w", s.where(row, e), err))
	}
}

func (s *segment) where(row int64, e index.Entry) string {
	name := s.set.shards[s.file].key
	switch {
	case s.set.format.Encoding != "":
		return fmt.Sprint(name, " line ", e.Line)
	case s.set.format.Keyed && s.set.Streamed():
		return name // Its cursors count no rows.
	}
	return fmt.Sprint(name, " record ", row)
}
