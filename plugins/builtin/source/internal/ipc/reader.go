package ipc

import (
	"context"
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/buffers"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
)

// File is an open file, and what a Scanner has found in it.
type File struct {
	Data         storage.File
	Remote       bool
	Mapping      *Mapping // nil unless columns may use the file in place
	Schema       *Schema
	Dictionaries []Dictionary
}

// BlockReader reads the columns of one block. It is safe for concurrent use.
type BlockReader struct {
	File
	ctx     context.Context
	block   Block
	batches []*batch
	// held has the bytes from heldAt on, if the block is best read at once.
	held   []byte
	heldAt int64

	mu     sync.Mutex
	values map[Span]*array // of dictionaries, by message
}

// Open reads a block's metadata. Wanted has the places in the schema of the fields that will be read.
func (f File) Open(ctx context.Context, block Block, wanted []int) (_ *BlockReader, err error) {
	defer guard(&err)
	r := &BlockReader{File: f, ctx: ctx, block: block, values: map[Span]*array{}}
	whole := Span{block[0].Message.Start, block[len(block)-1].Message.End}
	canHold := whole.size() > 0 && whole.size() <= 2*largestBlock && whole.Start >= 0 && whole.End <= f.Data.Info().Size
	if canHold && (len(block) > 1 || f.Remote && len(wanted) == len(f.Schema.Fields) && block[0].Size >= whole.size()/2) {
		held := buffers.Extend(nil, int(whole.size()))
		r.readInto(held, whole.Start)
		r.held, r.heldAt = held, whole.Start
	}
	for _, p := range block {
		m := r.message(p.Message)
		require(m.tag == recordBatchTag, "a batch is not where it was")
		r.batches = append(r.batches, m.batch(m.header, f.Schema.Fields))
	}
	return r, nil
}

// Close does not end the columns.
func (r *BlockReader) Close() {
	buffers.Put(r.held)
	r.held = nil
}

func (r *BlockReader) inMemory(s Span) ([]byte, bool) {
	if s.Start < r.heldAt || s.End > r.heldAt+int64(len(r.held)) {
		return nil, false
	}
	return slices.Clip(r.held[s.Start-r.heldAt : s.End-r.heldAt]), true
}

func (r *BlockReader) readInto(p []byte, offset int64) {
	if data, ok := r.inMemory(Span{offset, offset + int64(len(p))}); ok {
		copy(p, data)
	} else if len(p) > 0 {
		must(find.Fault(r.Data.ReadAt(r.ctx, p, offset)))
	}
}

func (r *BlockReader) message(at Span) message {
	const usualSize = 4 << 10
	var head []byte
	read := func(s Span) []byte {
		if data, ok := r.inMemory(s); ok {
			return data
		}
		if s.End > at.Start+int64(len(head)) {
			head = make([]byte, min(s.End+usualSize, at.End)-at.Start)
			r.readInto(head, at.Start)
		}
		return head[s.Start-at.Start : s.End-at.Start]
	}
	return readMessage(read, at.Start, min(at.End, r.Data.Info().Size))
}

// inForce returns the messages that make up a dictionary for a piece, in order.
func (r *BlockReader) inForce(id int64, p *Piece) (parts []Dictionary) {
	for _, d := range slices.Backward(r.Dictionaries[:p.Dictionaries]) {
		if d.ID != id {
			continue
		}
		if parts = append(parts, d); !d.Adds {
			break
		}
	}
	slices.Reverse(parts)
	return parts
}

func (r *BlockReader) valuesOf(d Dictionary) *array {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.values[d.Message] == nil {
		id, values := r.Schema.dictionaryIn(r.message(d.Message))
		require(id == d.ID, "a dictionary is not where it was")
		r.values[d.Message] = values
	}
	return r.values[d.Message]
}
