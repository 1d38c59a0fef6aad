package shards

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/buffers"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// A streamed segment ends with the record that reaches either limit. They decide the shuffled order,
// and so are part of every checkpoint.
const (
	segmentBytes   = 2 << 20
	segmentRecords = 1 << 16
)

// Splitter cuts the content of one file into records, from front to back.
type Splitter interface {
	// Append adds the next record to a slice from package buffers. At the file's proper end it returns io.EOF.
	Append(content []byte) ([]byte, index.Entry, error)
	// Place is where the search for the next record starts. If more is false, there is none.
	Place() (at Place, more bool)
	// MoveTo goes to a Place, before any Append.
	MoveTo(Place) error
}

// Place is an offset in a file's content, and the number of lines before it.
type Place struct{ Offset, Lines int64 }

// Shard is a streamed file, at its start.
type Shard struct {
	File int
	In   *stream.Reader
	// Head makes a Scan of the file's first records, which leaves In where it is.
	Head func() *Scan
}

// Split begins the reading of a streamed file.
type Split func(Shard) (Splitter, NewDecoder, error)

// streamed is a Dataset of the records that a Splitter finds.
type streamed struct {
	*Set
	split Split
}

// Stream is the Dataset of a streamed format whose samples are its records.
func (s *Set) Stream(schema record.Schema, split Split) op.Dataset {
	s.Describe(schema)
	return &streamed{s, split}
}

func (d *streamed) Read(context.Context, *op.Chunk, func(string) bool) error {
	return op.Fatal(errors.New("a streamed source cannot be read by index"))
}

// shardReader is the Reader of a Cursor.
type shardReader struct {
	Splitter
	newDecoder NewDecoder
	set        *Set
	file       storage.File
	// stored and content are the same unless the file is compressed.
	stored, content *stream.Reader
	charged         int64
}

func (d *streamed) Load(ctx context.Context, request op.LoadRequest) (op.Segment, *op.Cursor, error) {
	s := &segment{set: d.Set, want: request.Want, file: request.Shard}
	from := Place{Offset: request.Offset}
	if len(request.State) == 16 {
		s.first, from.Lines = int64(binary.LittleEndian.Uint64(request.State)), int64(binary.LittleEndian.Uint64(request.State[8:]))
	}
	r, open := request.Reader.(*shardReader)
	if !open {
		file, err := d.OpenStreamed(ctx, request.Shard)
		if err != nil {
			return nil, nil, err
		}
		r = &shardReader{set: d.Set, file: file}
	}
	var err error
	if !open {
		err = d.begin(ctx, r, request.Shard, from)
	}
	if err == nil {
		from, err = r.fill(s)
	}
	ended := err == io.EOF
	if ended {
		err = nil
	}
	if err = d.ConfirmStreamed(ctx, request.Shard, r.file, err); err != nil {
		return nil, nil, errors.Join(err, r.Close())
	} else if ended {
		return s, nil, r.Close()
	}
	next := &op.Cursor{Shard: request.Shard, Offset: from.Offset, Reader: r}
	if !d.format.Keyed {
		next.State = binary.LittleEndian.AppendUint64(nil, uint64(s.first)+uint64(s.Len()))
		next.State = binary.LittleEndian.AppendUint64(next.State, uint64(from.Lines))
	}
	return s, next, nil
}

func (d *streamed) begin(ctx context.Context, r *shardReader, file int, from Place) (err error) {
	r.stored = stream.FromFile(ctx, r.file, d.remote)
	if r.content, err = d.content(r.stored, file, nil); err != nil {
		return err
	}
	head := func() *Scan {
		s := &Scan{Ctx: ctx, Name: d.shards[file].key, File: r.file, In: r.content.Ahead(), Writer: index.Discard(), Head: true}
		s.Restart = func() error {
			s.Reset()
			s.In = r.content.Ahead()
			return nil
		}
		return s
	}
	r.Splitter, r.newDecoder, err = d.split(Shard{File: file, In: r.content, Head: head})
	if err == nil && from.Offset > 0 {
		err = r.MoveTo(from)
	}
	if err == io.EOF {
		return fmt.Errorf("it ends before byte %d, where the checkpoint goes on", from.Offset)
	}
	return err
}

// fill returns where the next segment starts, or io.EOF with the last one.
func (r *shardReader) fill(s *segment) (next Place, err error) {
	defer r.chargeBuffers()
	s.newDecoder, s.content = r.newDecoder, buffers.Get(segmentBytes+segmentBytes/4)
	for start := int64(0); ; {
		var e index.Entry
		at := int64(len(s.content))
		if s.content, e, err = r.Append(s.content); err != nil {
			return next, err
		}
		if s.Len() == 0 {
			start = e.Start
		}
		s.entries = append(s.entries, index.Entry{Start: at, Length: int64(len(s.content)) - at, Line: e.Line})
		next, more := r.Place()
		if !more {
			return next, io.EOF
		}
		if next.Offset-start >= segmentBytes || s.Len() == cmp.Or(r.set.format.SegmentRecords, segmentRecords) {
			return next, nil
		}
	}
}

func (r *shardReader) chargeBuffers() {
	size := r.stored.Size()
	if r.content != r.stored {
		size += r.content.Size()
	}
	r.set.Charge(size - r.charged)
	r.charged = size
}

func (r *shardReader) Close() error {
	r.set.Charge(-r.charged)
	r.charged = 0
	return r.file.Close()
}
