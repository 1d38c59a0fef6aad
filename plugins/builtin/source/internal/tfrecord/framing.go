package tfrecord

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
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

// eachEntry indexes the records, and shows visit each one's data and checksum.
func eachEntry(s *shards.Scan, visit func(entry []byte) error) error {
	for {
		head, err := s.In.Peek(headSize)
		if len(head) == 0 && err == io.EOF {
			return nil
		} else if err != nil {
			return cutShort(s, err)
		}
		if !isHead(head) {
			return fmt.Errorf("record %d has a damaged length; the file is damaged, or is no TFRecord (of its compressions, only GZIP is read)", s.Count)
		}
		length := binary.LittleEndian.Uint64(head)
		if length > find.MaxSample {
			return find.TooLarge(fmt.Sprint("record ", s.Count), int64(min(length, 1<<62)))
		}
		end := headSize + int(length) + sumSize
		whole, err := s.In.Peek(end)
		if err != nil {
			return cutShort(s, err)
		}
		s.Add(index.Entry{Start: s.In.Offset() + headSize, Length: int64(end - headSize)})
		s.Hash(whole[end-sumSize : end])
		if err := errors.Join(visit(whole[headSize:end]), s.In.Skip(int64(end))); err != nil {
			return err
		}
	}
}

func cutShort(s *shards.Scan, err error) error {
	if err == io.EOF {
		return fmt.Errorf("the file is cut short in record %d; copy or download it again", s.Count)
	}
	return err
}
