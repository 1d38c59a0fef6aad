package tfrecord

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/buffers"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// A record is its length as a u64, that length's checksum, the data, and the data's checksum.
const (
	headSize = 12
	sumSize  = 4
)

func checksumMatches(data, sum []byte) bool {
	crc := crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
	return (crc>>15|crc<<17)+0xa282ead8 == binary.LittleEndian.Uint32(sum)
}

func isHead(data []byte) bool { return len(data) >= headSize && checksumMatches(data[:8], data[8:]) }

// payload checks an entry's data against the checksum that follows it.
func payload(entry []byte) ([]byte, error) {
	data := entry[:len(entry)-sumSize]
	if !checksumMatches(data, entry[len(data):]) {
		return nil, errors.New("its checksum is wrong, so the file is damaged")
	}
	return data, nil
}

// frames finds the records of a file. It is a shards.Splitter, whose Lines count records.
type frames struct {
	in    *stream.Reader
	count int64
}

// next returns a record's data and checksum, which are good until the next call, or io.EOF.
func (f *frames) next() ([]byte, index.Entry, error) {
	head, err := f.in.Peek(headSize)
	if len(head) == 0 && err == io.EOF {
		return nil, index.Entry{}, err
	} else if err != nil {
		return nil, index.Entry{}, f.cutShort(err)
	}
	if !isHead(head) {
		return nil, index.Entry{}, fmt.Errorf("record %d has a damaged length; the file is damaged, or is no TFRecord (of its compressions, only GZIP is read)", f.count)
	}
	length := binary.LittleEndian.Uint64(head)
	if length > find.MaxSample {
		return nil, index.Entry{}, find.TooLarge(fmt.Sprint("record ", f.count), int64(min(length, 1<<62)))
	}
	e := index.Entry{Start: f.in.Offset() + headSize, Length: int64(length) + sumSize}
	whole, err := f.in.Peek(headSize + int(e.Length))
	if err != nil {
		return nil, e, f.cutShort(err)
	}
	f.count++
	return whole[headSize:][:e.Length], e, f.in.SkipTo(e.End())
}

func (f *frames) cutShort(err error) error {
	if err == io.EOF {
		return fmt.Errorf("the file is cut short in record %d; copy or download it again", f.count)
	}
	return err
}

func (f *frames) Append(content []byte) ([]byte, index.Entry, error) {
	data, e, err := f.next()
	return buffers.Append(content, data), e, err
}

func (f *frames) Place() (at shards.Place, more bool) {
	return shards.Place{Offset: f.in.Offset(), Lines: f.count}, true
}

func (f *frames) MoveTo(at shards.Place) error {
	f.count = at.Lines
	return f.in.SkipTo(at.Offset)
}

// eachEntry indexes the records, and shows visit each one's data and checksum.
func eachEntry(s *shards.Scan, visit func(entry []byte) error) error {
	for f := (frames{in: s.In}); s.More(); {
		data, e, err := f.next()
		if err == io.EOF {
			break
		} else if err != nil {
			return err
		}
		s.AddRecord(e, data)
		s.Hash(data[len(data)-sumSize:])
		if err := visit(data); err != nil {
			return err
		}
	}
	return nil
}
