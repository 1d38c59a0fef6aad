package subprocess

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"unsafe"

	"github.com/cespare/xxhash/v2"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
)

// block is a copy of one reply's frame.
type block struct {
	data     []byte
	table    int
	entries  []record.Entry
	failures []pluginrpc.Failure
}

// askForBlock sends a source a request that has no frame.
func (p *process) askForBlock(request pluginrpc.Request) (b block, response pluginrpc.Response, err error) {
	if response, err = p.ask(request); err != nil {
		return b, response, err
	}
	memory, err := p.replyMemory(response)
	if err != nil {
		return b, response, p.malformed(err)
	}
	p.charge(&p.shared, max(p.shared, int64(response.End)))
	b = block{data: record.NewAligned(response.End), table: response.Table, failures: response.Failures}
	copy(b.data, memory)
	if err = b.decode(); err != nil {
		return b, response, p.malformed(err)
	}
	return b, response, nil
}

func (b *block) decode() (err error) {
	b.entries, err = new(record.Decoder).Decode(b.data[b.table:], b.data)
	return err
}

// sum is a hash of the samples, without the padding between their payloads.
func (b *block) sum() uint64 {
	hash := xxhash.New()
	table := record.AppendTable(nil, b.entries, func(payload []byte) uint64 {
		_, _ = hash.Write(payload) // A hash takes every write.
		return 0
	})
	return op.Derive(hash.Sum64(), xxhash.Sum64(table))
}

// segment is a slice of an iterator.
type segment struct {
	// A row's key is the prefix and then its number, from first on.
	prefix string
	first  int64
	want   func(string) bool

	blocks []block
	ends   []int // the rows up to the end of each block
	size   int64
	sum    uint64
}

func (s *segment) add(b block) {
	s.size += int64(len(b.data) + len(b.entries)*int(unsafe.Sizeof(record.Entry{})))
	for i := range b.entries {
		s.size += int64(cap(b.entries[i].Fields) * int(unsafe.Sizeof(record.Field{})))
	}
	s.blocks, s.ends = append(s.blocks, b), append(s.ends, s.Len()+len(b.entries))
}

func (s *segment) Len() int {
	if len(s.ends) == 0 {
		return 0
	}
	return s.ends[len(s.ends)-1]
}

func (s *segment) Read(_ context.Context, c *op.Chunk, rows []op.Row) error {
	for _, row := range rows {
		n := sort.SearchInts(s.ends, row.N+1)
		b, it := &s.blocks[n], row.Item
		within := row.N - s.ends[n] + len(b.entries)
		it.Key = s.prefix + strconv.FormatInt(s.first+int64(row.N), 10)
		if at := slices.IndexFunc(b.failures, func(f pluginrpc.Failure) bool { return f.Index == within }); at >= 0 {
			it.Fail(op.SourceStep, errors.New(b.failures[at].Error))
			continue
		}
		for _, f := range b.entries[within].Fields {
			if s.want(f.Name) {
				it.Set(f.Name, f.Value.CloneWith(c.Alloc))
			}
		}
	}
	return nil
}

func (s *segment) Size() int64 { return s.size }

// Sum implements op.Summed.
func (s *segment) Sum() uint64 { return s.sum }

func (s *segment) Buffers() []op.Buffer {
	buffers := make([]op.Buffer, len(s.blocks))
	for i := range s.blocks {
		b := &s.blocks[i]
		buffers[i] = op.Buffer{Data: b.data, Move: func(to []byte) {
			b.data = to[:len(b.data)]
			if err := b.decode(); err != nil {
				panic(fmt.Errorf("a frame that was decoded before fails now: %w", err))
			}
		}}
	}
	return buffers
}

func (*segment) Release() {}
