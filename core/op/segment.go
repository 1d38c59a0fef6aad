package op

import (
	"context"
	"io"
	"unsafe"
)

// Segmented is a Dataset whose samples are cheap only together, as those of a row group or a compressed
// block are. It knows its format. The engine decides what to load and when, keeps what is loaded within
// the budget, and tries again after a Transient error.
type Segmented interface {
	// Load reads one segment. If the Dataset is streamed, next is where the shard goes on, or nil at its end,
	// and an error ends the run. Such a segment holds a few MB at most, or else one sample, and may be empty.
	// Where it ends must rest on nothing but the shard's content and where it starts.
	// With an index, next is nil, and an error fails each sample of the segment, as in Item.Fail.
	Load(ctx context.Context, request LoadRequest) (s Segment, next *Cursor, err error)
}

// LoadRequest is what Load is asked for.
type LoadRequest struct {
	Cursor
	// Want accepts the fields that the segment's Read must fill.
	Want func(field string) bool
	// Reserve waits until there is room for that much working memory, which counts until Load returns.
	// A Load that needs more than a few MB calls it first, and only once.
	Reserve func(bytes int64) error
	// Pass is for a streamed source whose shards are made by a program, and do not lie in files.
	Pass Pass
}

// Pass says which reading of a streamed source a Load is part of. A shard's content may rest on it.
type Pass struct {
	Number int64
	// Seed is a hash of the Number and the pipeline's seed.
	Seed uint64
	// Shuffled says that the samples of a segment will be shuffled, so that a longer one mixes better.
	Shuffled bool
	// Shared says that other lanes load the same shard and keep other rows, so all must get the same segments.
	Shared bool
	// Rank and WorldSize are the loader's.
	Rank, WorldSize int
}

// Cursor is where a segment starts. With an index, Offset is the First of its Extent. A streamed shard
// starts at a Cursor that has only Shard, and goes on at those that Load returns. Checkpoints store them.
type Cursor struct {
	Shard  int   `json:"shard"`
	Offset int64 `json:"offset"`
	// State is whatever else it takes to go on from here, such as a line number.
	State []byte `json:"state,omitempty"`
	// Sum is set by the engine, after a resume, to that of the Summed segment which started here before.
	Sum uint64 `json:"sum,omitempty,string"`
	// Reader, if set, is something open that saves finding the place again, such as a decompressor. It lives
	// under the context of the Load that opened it. The next Load takes it over, even if that fails; if there
	// is none, the engine closes it. It is nil after a resume or an error.
	Reader io.Closer `json:"-"`
}

// Segment is samples in memory, in whatever form suits their format. It is safe for concurrent use.
type Segment interface {
	Len() int
	// Read fills the items of some rows as Dataset.Read does. They belong to c, and no payload may lie in the segment.
	Read(ctx context.Context, c *Chunk, rows []Row) error
	// Size is the number of bytes that the segment holds.
	Size() int64
	// Buffers lists the bulk of those, so that the engine can move them to disk before the first Read.
	Buffers() []Buffer
	// Release lets the segment reuse its buffers. It is not called if they have been moved.
	Release()
}

// Summed is a streamed Segment that may come out differently when it is loaded again.
type Summed interface {
	// Sum is a hash of its samples, and never 0.
	Sum() uint64
}

// Row asks a Segment for its N-th sample.
type Row struct {
	N    int
	Item *Item
}

// Buffer is memory of a Segment that may be moved.
type Buffer struct {
	Data []byte
	// Move points the segment at a read-only copy, which is aligned to 64 bytes and followed by 64 more.
	Move func(to []byte)
}

// BufferOf describes *s, whose elements must hold no pointers. If it is moved, recycle gets its old
// memory, unless it is nil.
func BufferOf[T any](s *[]T, recycle func([]T)) Buffer {
	n, size := len(*s), int(unsafe.Sizeof(*new(T)))
	data := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(*s))), n*size)
	return Buffer{Data: data, Move: func(to []byte) {
		if recycle != nil {
			recycle(*s)
		}
		*s = unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(to))), n)
	}}
}
