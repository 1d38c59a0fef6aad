package protocol

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/arena"
)

const (
	batchHeader  = 24
	sharedHeader = 36
)

var errBadBatch = errors.New("a batch message is malformed")

// BatchView is a batch message whose parts have been found.
type BatchView struct {
	Epoch, Index int64
	Shared       []SharedField
	inline       []byte
}

// SharedField is a loan, which the client must release.
type SharedField struct {
	arena.Place
	table []byte
}

// ViewBatch reads what a BatchEncoder wrote, without looking at the fields. The view aliases body.
func ViewBatch(body []byte) (v BatchView, err error) {
	if len(body) < batchHeader {
		return v, errBadBatch
	}
	v.Epoch, v.Index = int64(le.Uint64(body)), int64(le.Uint64(body[8:]))
	start := int(le.Uint32(body[20:]))
	if start < batchHeader || start > len(body) {
		return v, errBadBatch
	}
	v.inline = body[start:]
	rest := body[batchHeader:start]
	for range le.Uint32(body[16:]) {
		if len(rest) < sharedHeader || int(le.Uint32(rest[32:])) > len(rest)-sharedHeader {
			return v, errBadBatch
		}
		at := func(i int) int64 { return int64(le.Uint64(rest[8*i:])) }
		p, end := arena.Place{SegmentOffset: at(0), SegmentSize: at(1), Offset: at(2), Size: at(3)}, sharedHeader+int(le.Uint32(rest[32:]))
		if min(p.SegmentOffset, p.SegmentSize, p.Size) < 0 || p.Offset < p.SegmentOffset || p.Offset-p.SegmentOffset > p.SegmentSize-p.Size {
			return v, errBadBatch
		}
		v.Shared, rest = append(v.Shared, SharedField{p, rest[sharedHeader:end]}), rest[end:]
	}
	return v, nil
}

// Fields returns the batch's fields, sorted by name, and its number of real samples. They alias the
// message and the buffers that find gives.
func (v BatchView) Fields(find func(arena.Place) ([]byte, error)) (batch record.Sample, size int, err error) {
	for _, shared := range v.Shared {
		buffer, err := find(shared.Place)
		if err != nil {
			return batch, 0, err
		}
		parts, err := new(record.Decoder).Decode(shared.table, buffer)
		if err != nil || len(parts) != 1 {
			return batch, 0, errors.Join(errBadBatch, err)
		}
		for _, f := range parts[0].Fields {
			if before := batch.Get(f.Name); before != nil {
				before.Items = append(before.Items, f.Value.Items...)
			} else {
				batch.Set(f.Name, f.Value)
			}
		}
	}
	frame, err := new(record.Decoder).Decode(v.inline, v.inline)
	if err != nil || len(frame) != 2 {
		return batch, 0, errors.Join(errBadBatch, err)
	}
	for _, f := range frame[0].Fields {
		batch.Set(f.Name, f.Value)
	}
	for _, f := range frame[1].Fields {
		var items []record.Value
		for text := range bytes.SplitSeq(f.Value.Data, []byte{0}) {
			items = append(items, record.Value{Kind: record.String, Data: text})
		}
		batch.Set(f.Name, record.NewList(items))
	}
	slices.SortFunc(batch.Fields, func(a, b record.Field) int { return strings.Compare(a.Name, b.Name) })
	return batch, int(frame[0].Origin), nil
}
